"""Keeps a vendor's credentials from a command that we point at some other host, and out of that command's requests."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote_plus

from wirecheck.wire.credentials import DISTINCTIVE_LENGTH
from wirecheck.wire.redaction import origin_of

PLACEHOLDER_KEY = "sk-wirecheck-proxy"


@dataclass(frozen=True)
class Vendor:
    hosts: str
    """A pattern for its own."""
    base_urls: tuple[str, ...]
    """The variables that point its SDKs at another host. The keys beside them are then that host's."""
    keys: tuple[str, ...]
    """The variables that hold one."""
    own_key: str
    """A pattern for the keys that nobody else gives out."""
    accounts: tuple[str, ...]
    """The other variables that SDKs send, or sign in with."""
    account_headers: tuple[str, ...]

    def is_at(self, url: str) -> bool:
        scheme, host, port = origin_of(url)
        return (scheme, port) == ("https", 443) and re.fullmatch(self.hosts, host) is not None


OPENAI = Vendor(
    hosts=r"(?:\w+\.)?api\.openai\.com",
    base_urls=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    keys=("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "CODEX_API_KEY"),
    own_key=r"sk-(?:proj|svcacct|admin|None)-\S+|sk-\S*T3BlbkFJ\S*",
    accounts=("OPENAI_ORG_ID", "OPENAI_ORGANIZATION", "OPENAI_PROJECT_ID", "OPENAI_PROJECT", "OPENAI_CUSTOM_HEADERS"),
    account_headers=("openai-organization", "openai-project", "chatgpt-account-id"),
)
ANTHROPIC = Vendor(
    hosts=r"api\.anthropic\.com",
    base_urls=("ANTHROPIC_BASE_URL",),
    keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_ENVIRONMENT_KEY", "CLAUDE_CODE_OAUTH_TOKEN"),
    own_key=r"sk-ant-\S+",
    accounts=(
        "ANTHROPIC_ORGANIZATION_ID",
        "ANTHROPIC_WORKSPACE_ID",
        "ANTHROPIC_SERVICE_ACCOUNT_ID",
        "ANTHROPIC_FEDERATION_RULE_ID",
        "ANTHROPIC_IDENTITY_TOKEN",
        "ANTHROPIC_IDENTITY_TOKEN_FILE",
        "ANTHROPIC_PROFILE",
        "ANTHROPIC_CUSTOM_HEADERS",
    ),
    account_headers=("anthropic-workspace-id",),
)
VENDORS = (OPENAI, ANTHROPIC)
# A client for Azure may take its URL from OPENAI_BASE_URL, or may go on calling Azure. So it keeps these.
_AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY")
_AZURE_URLS = ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE", "ANTHROPIC_FOUNDRY_BASE_URL")


class KeyGuard:
    """A key may go to the host that the shell would have sent it to, and to the vendor that its form shows."""

    def __init__(self, shell: Mapping[str, str], upstream: str) -> None:
        self._shell, self._upstream = shell, upstream
        self._strangers = [vendor for vendor in VENDORS if not self._is_meant(vendor)]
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

    def _is_meant(self, vendor: Vendor) -> bool:
        url = next((url for name in vendor.base_urls if (url := self._shell.get(name, "").strip())), None)
        return vendor.is_at(self._upstream) if url is None else origin_of(url) == origin_of(self._upstream)

    def _may_go(self, key: str) -> bool:
        is_own = any(vendor.is_at(self._upstream) and re.fullmatch(vendor.own_key, key) for vendor in VENDORS)
        return is_own or key in self._allowed

    def _is_misdirected(self, key: str) -> bool:
        is_known = key in self._secrets or any(re.fullmatch(vendor.own_key, key) for vendor in self._strangers)
        return is_known and not self._may_go(key)


def _bare(credential: str) -> str:
    return re.sub(r"(?i)^\s*Bearer\s", "", credential).strip()
