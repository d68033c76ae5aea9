"""Makes a target of what the caller gave and of the environment. A key goes only to the host that it is for."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from wirecheck.engine.target import KEY_VARIABLE, BadTarget, Target
from wirecheck.wire.curl import EMBEDDING_KEY_VARIABLE
from wirecheck.wire.redaction import origin_of
from wirecheck.wire.sdk_variables import AZURE, VENDORS, Vendor

USUAL_HEADER = "Authorization"
_SDKS = (*VENDORS, AZURE)
SDK_KEYS = [name for vendor in _SDKS for name in vendor.sent_keys]


class Access(NamedTuple):
    key: str = ""
    auth_header: str = USUAL_HEADER
    headers: Mapping[str, str] = {}


def make_target(
    url: str | None,
    model: str = "",
    *,
    api_key: str | None = None,
    api_key_env: str | None = None,
    auth_header: str = USUAL_HEADER,
    headers: Mapping[str, str] | None = None,
    extra_body: Mapping[str, Any] | None = None,
    embedding_model: str = "",
    embedding_url: str = "",
    embedding_api_key: str | None = None,
) -> Target:
    """A key that is None comes from the environment, and an empty one is no key. Raises BadTarget."""
    url = url or url_from_environment()
    if api_key is None:
        api_key = key_in(api_key_env) if api_key_env is not None else os.environ.get(KEY_VARIABLE) or None
    access = sdk_access(url) if api_key is None else Access(api_key)
    if embedding_api_key is None:
        embedding_api_key = os.environ.get(EMBEDDING_KEY_VARIABLE, "") if embedding_url else ""
    given = {name.lower() for name in headers or {}}
    inherited = {name: value for name, value in access.headers.items() if name.lower() not in given}
    return Target(
        url,
        model.strip(),
        access.key,
        access.auth_header if auth_header == USUAL_HEADER else auth_header,
        {**inherited, **(headers or {})},
        extra_body or {},
        embedding_model,
        embedding_url=embedding_url,
        embedding_key=embedding_api_key,
    )


def url_from_environment() -> str:
    for vendor in _SDKS:
        if url := vendor.url_in(os.environ):
            return url.rstrip("/").removesuffix(vendor.root) + vendor.root
    raise BadTarget("give the endpoint's base URL, such as http://localhost:8000/v1, or set WIRECHECK_URL")


def key_in(variable: str) -> str:
    if not os.environ.get(variable):
        # What was given may be the key itself.
        name = variable if re.fullmatch(r"[A-Z][A-Z0-9_]{0,40}", variable) else "that was named"
        raise BadTarget(f"the variable {name} is empty or not set. Give the name of a variable that holds the key")
    return os.environ[variable]


def sdk_access(url: str) -> Access:
    """What an official SDK would send to this host."""
    for vendor in _SDKS:
        for variable, header in vendor.sent_keys.items():
            key = os.environ.get(variable, "")
            is_own = vendor.is_at(url) and re.fullmatch(vendor.own_key, key)
            if key and (is_own or vendor.is_meant_for(url, os.environ)):
                return Access(key, header, _sdk_headers(vendor) if vendor.is_meant_for(url, os.environ) else {})
    return Access()


def _sdk_headers(vendor: Vendor) -> dict[str, str]:
    headers = {header: os.environ[name] for name, header in vendor.sent_headers.items() if os.environ.get(name)}
    for line in os.environ.get(vendor.custom_headers, "").splitlines():
        name, colon, value = line.partition(":")
        if colon:
            headers[name.strip()] = value.strip()
    return headers


def is_in_environment(url: str) -> bool:
    """Whether one of the SDKs' variables names this host."""
    named = (os.environ.get(name) for vendor in _SDKS for name in vendor.base_urls)
    return any(origin_of(each) == origin_of(url) for each in named if each)


def refuse_a_vendors_key(url: str, variable: str) -> None:
    """For a variable that a file names. Many shells hold these, and the file may be someone else's."""
    key = os.environ.get(variable, "").removeprefix("Bearer ")
    for vendor in VENDORS:
        # The keys of other servers are often kept in the same variables.
        is_own = variable in vendor.keys and re.fullmatch(vendor.own_key, key)
        if is_own and not (vendor.is_at(url) or vendor.is_meant_for(url, os.environ)):
            raise BadTarget(
                f"{variable} holds a vendor's key, and this target is not that vendor's host. If the key is for this "
                "target, copy it to another variable, and name that one"
            )
