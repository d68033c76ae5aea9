"""The variables that the vendors' SDKs read, and the host that each is meant for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from wirecheck.wire.redaction import origin_of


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
    sent_keys: Mapping[str, str]
    """The variables from which its SDK takes the key, the first that is set, each with the header that carries it."""
    sent_headers: Mapping[str, str] = field(default_factory=dict)
    """The variables that its SDK sends, each with its header."""
    custom_headers: str = ""
    """The variable with further headers, one a line."""
    root: str = ""
    """What its SDK adds to the base URL of the variable."""

    def is_at(self, url: str) -> bool:
        scheme, host, port = origin_of(url)
        return (scheme, port) == ("https", 443) and re.fullmatch(self.hosts, host) is not None

    def is_meant_for(self, url: str, shell: Mapping[str, str]) -> bool:
        """Whether its SDK, started in this shell, would send the shell's key to that host."""
        named = self.url_in(shell)
        return origin_of(named) == origin_of(url) if named else self.is_at(url)

    def url_in(self, shell: Mapping[str, str]) -> str:
        return next((url for name in self.base_urls if (url := shell.get(name, "").strip())), "")


OPENAI = Vendor(
    hosts=r"(?:\w+\.)?api\.openai\.com",
    base_urls=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    keys=("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "CODEX_API_KEY"),
    own_key=r"sk-(?:proj|svcacct|admin|None)-\S+|sk-\S*T3BlbkFJ\S*",
    accounts=("OPENAI_ORG_ID", "OPENAI_ORGANIZATION", "OPENAI_PROJECT_ID", "OPENAI_PROJECT", "OPENAI_CUSTOM_HEADERS"),
    account_headers=("openai-organization", "openai-project", "chatgpt-account-id"),
    sent_keys={"OPENAI_API_KEY": "Authorization"},
    sent_headers={"OPENAI_ORG_ID": "OpenAI-Organization", "OPENAI_PROJECT_ID": "OpenAI-Project"},
    custom_headers="OPENAI_CUSTOM_HEADERS",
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
    # A run tries x-api-key on Anthropic's routes by itself.
    sent_keys={"ANTHROPIC_API_KEY": "Authorization", "ANTHROPIC_AUTH_TOKEN": "Authorization"},
    custom_headers="ANTHROPIC_CUSTOM_HEADERS",
    root="/v1",
)
AZURE = Vendor(
    hosts=r"[\w-]+\.(?:openai|cognitiveservices|services\.ai)\.azure\.com",
    base_urls=("AZURE_OPENAI_ENDPOINT",),
    keys=("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    own_key=r"(?!)",
    accounts=(),
    account_headers=(),
    sent_keys={"AZURE_OPENAI_AD_TOKEN": "Authorization", "AZURE_OPENAI_API_KEY": "api-key"},
    root="/openai/v1",
)
VENDORS = (OPENAI, ANTHROPIC)
"""Those whose keys have a form of their own, and whose SDKs have a host to which they go by default."""
