"""Keeps a vendor's credentials from a command that we point at some other host, and out of that command's requests."""

import re
from collections.abc import Mapping
from urllib.parse import unquote_plus

from wirecheck.wire.credentials import DISTINCTIVE_LENGTH
from wirecheck.wire.redaction import origin_of
from wirecheck.wire.sdk_variables import ANTHROPIC, VENDORS

PLACEHOLDER_KEY = "sk-wirecheck-proxy"
# A client for Azure may take its URL from OPENAI_BASE_URL, or may go on calling Azure. So it keeps these.
_AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY")
_AZURE_URLS = ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE", "ANTHROPIC_FOUNDRY_BASE_URL")


class KeyGuard:
    """A key may go to the host that the shell would have sent it to, and to the vendor that its form shows."""

    def __init__(self, shell: Mapping[str, str], upstream: str) -> None:
        self._shell, self._upstream = shell, upstream
        self._strangers = [vendor for vendor in VENDORS if not vendor.is_meant_for(upstream, shell)]
        self._allowed = {
            _bare(shell.get(name, "")) for vendor in VENDORS if vendor not in self._strangers for name in vendor.keys
        }
        held = [name for vendor in self._strangers for name in vendor.keys if shell.get(name)]
        self.withheld = [name for name in held if not self._may_go(_bare(shell[name]))]
        """The variables whose keys the command does not get."""
        is_azure = any(origin_of(shell.get(name, "")) == origin_of(upstream) for name in _AZURE_URLS)
        names = self.withheld if is_azure else [*self.withheld, *_AZURE_KEYS]
        self._secrets = {key for name in names if len(key := _bare(shell.get(name, ""))) >= DISTINCTIVE_LENGTH}

    def environment(self) -> dict[str, str]:
        """Keys are replaced and not removed, since SDKs insist on one."""
        accounts = {name for vendor in self._strangers for name in vendor.accounts}
        environment = {name: value for name, value in self._shell.items() if name not in accounts}
        environment |= dict.fromkeys(self.withheld, PLACEHOLDER_KEY)
        # Without a key, a client may send the login that it has stored.
        has_key = environment.get("ANTHROPIC_API_KEY") or environment.get("ANTHROPIC_AUTH_TOKEN")
        if not (has_key or ANTHROPIC.is_at(self._upstream)):
            environment["ANTHROPIC_AUTH_TOKEN"] = PLACEHOLDER_KEY
        return environment

    def headers(self, given: Mapping[str, str]) -> dict[str, str]:
        """The command may also have read a key from a file, or from a variable that we do not know."""
        accounts = {name for each in self._strangers if not each.is_at(self._upstream) for name in each.account_headers}
        return {
            name: value.replace(_bare(value), PLACEHOLDER_KEY) if self._is_misdirected(_bare(value)) else value
            for name, value in given.items()
            if name not in accounts
        }

    def query(self, given: str) -> str:
        def guarded(value: re.Match[str]) -> str:
            return PLACEHOLDER_KEY if self._is_misdirected(_bare(unquote_plus(value[0]))) else value[0]

        return re.sub(r"(?<==)[^&]+", guarded, given)

    def _may_go(self, key: str) -> bool:
        is_own = any(vendor.is_at(self._upstream) and re.fullmatch(vendor.own_key, key) for vendor in VENDORS)
        return is_own or key in self._allowed

    def _is_misdirected(self, key: str) -> bool:
        is_known = key in self._secrets or any(re.fullmatch(vendor.own_key, key) for vendor in self._strangers)
        return is_known and not self._may_go(key)


def _bare(credential: str) -> str:
    return re.sub(r"(?i)^\s*Bearer\s", "", credential).strip()
