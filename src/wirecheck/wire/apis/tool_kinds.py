"""The kinds of tool that a client runs itself: how one is offered, how its call comes, and how it is answered.

A prompt knows only functions. So it offers the kind's `function`, and the kind's form rewrites that on the wire.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from wirecheck.wire.apis.forms import Body, Form, at, edited, objects_at
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text
from wirecheck.wire.prompt import Tool
from wirecheck.wire.reading import Api
from wirecheck.wire.toolcalls import ToolCall, tool_call

_INPUT_OF = {
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "tool_search_call": "arguments",
}
_TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
_SAVE = Tool("save_note", "Save a note", _TEXT)
_RUN = Tool("run_command", "Run a command", _TEXT)
_CREATE = Tool("create_file", "Create the file /tmp/notes.txt", _TEXT)
_SEARCH = Tool("search_tools", "Search for tools", _TEXT)


def built_in_call(item: Body) -> ToolCall | None:
    """Reads a Responses item that asks the client to run one of the API's own tools."""
    kind = as_str(item.get("type"))
    is_hosted = item.get("execution") == "server" or "container_id" in as_dict(item.get("environment"))
    if kind not in _INPUT_OF or is_hosted:
        return None
    name = kind.removesuffix("_call")
    return tool_call(as_text(item.get("call_id")), name, as_text(item.get(_INPUT_OF[kind])), name)


@dataclass(frozen=True)
class ToolKind:
    what: str
    function: Tool
    """A function for the same task."""
    tool: Body
    """As Responses declares it, or as Anthropic does."""
    input_field: str = ""
    """Where a call has its text. Empty for a call that is free text."""
    apis: tuple[Api, ...] = (Api.RESPONSES,)
    namespace: str = ""
    in_item: bool = False
    """It is offered in an item of the conversation."""

    @property
    def name(self) -> str:
        return as_str(self.tool.get("name") or self.tool["type"])

    @property
    def call_type(self) -> str:
        """As `ToolCall.type` has it."""
        return "function" if Api.ANTHROPIC in self.apis else as_str(self.tool["type"])

    def declared(self, api: Api) -> Body:
        if self.namespace:
            return {"type": "namespace", "name": self.namespace, "description": "Notes", "tools": [self.tool]}
        if api is not Api.CHAT:
            return self.tool
        custom = {key: value for key, value in self.tool.items() if key != "type"}
        if "format" in custom:
            grammar = {key: value for key, value in custom["format"].items() if key != "type"}
            custom["format"] = {"type": "grammar", "grammar": grammar}
        return {"type": "custom", "custom": custom}

    def written(self, api: Api, body: Body) -> Body:
        """Puts the tool in the place of the function, and gives its calls and results their own form."""
        tools = [tool for tool in as_list(body.get("tools")) if _name_of(tool) != self.function.name]
        body = {key: value for key, value in body.items() if key != "tools"}
        if self.in_item:
            item = {"type": "additional_tools", "role": "developer", "tools": [self.declared(api)]}
            body["input"] = [item, *body["input"]]
        else:
            tools.append(self.declared(api))
        if api is Api.CHAT:
            body = edited(body, ("messages", "tool_calls"), self._as_custom_call)
        elif api is Api.RESPONSES:
            calls = {item.get("call_id") for item in objects_at(body, ("input", {"type": f"{self._item}_call"}))}
            results = ("input", {"type": "function_call_output"})
            body = edited(body, results, lambda item: self._result(item) if item["call_id"] in calls else item)
        return body | {"tools": tools} if tools else body

    def is_in(self, api: Api, body: Body) -> bool:
        return self.declared(api) in objects_at(body, ("input", "tools") if self.in_item else ("tools",))

    @property
    def _item(self) -> str:
        return "custom_tool" if self.call_type == "custom" else self.call_type

    def _as_custom_call(self, call: Body) -> Body:
        if _name_of(call) != self.name or "function" not in call:
            return call
        others = {key: value for key, value in call.items() if key != "function"}
        return others | {"type": "custom", "custom": {"name": self.name, "input": call["function"]["arguments"]}}

    def _result(self, item: Body) -> Body:
        text, result = item["output"], {"type": f"{self._item}_call_output", "call_id": item["call_id"]}
        match self.call_type:
            case "shell":
                return result | {
                    "output": [{"stdout": text, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
                }
            case "local_shell":
                return result | {"id": item["call_id"], "output": text}
            case "apply_patch":
                return result | {"status": "completed", "output": text}
            case "tool_search":
                found = _as_function(replace(_SAVE, description=text)) | {"defer_loading": True}
                ending = {"execution": "client", "status": "completed", "tools": [found]}
                return result | {"type": "tool_search_output"} | ending
        return result | {"output": text}


def _name_of(holder: object) -> object:
    return as_dict(as_dict(holder).get("function") or holder).get("name")


def _as_function(tool: Tool) -> Body:
    return {"type": "function", "name": tool.name, "description": tool.description} | {
        "parameters": tool.parameters,
        "strict": False,
    }


def _custom(what: str, grammar: str = "", description: str = _SAVE.description) -> ToolKind:
    tool: Body = {"type": "custom", "name": _SAVE.name, "description": description}
    if grammar:
        tool["format"] = {"type": "grammar", "syntax": "lark", "definition": grammar}
    return ToolKind(what, _SAVE, tool, apis=(Api.CHAT, Api.RESPONSES))


FUNCTION = ToolKind("a function", _SAVE, _as_function(_SAVE), "text")
_CUSTOM = _custom("a custom tool")
_CLIENT_SEARCH = {"execution": "client", "description": _SEARCH.description}
KINDS = {
    "custom": _CUSTOM,
    "grammar": _custom("a custom tool with a grammar", r'start: "echo " /[\s\S]+/'),
    "namespace": replace(FUNCTION, what="a function in a namespace", namespace="notes"),
    "namespace_custom": replace(_CUSTOM, what="a custom tool in a namespace", namespace="notes", apis=FUNCTION.apis),
    "additional_tools": replace(FUNCTION, what="a function in an additional_tools item", in_item=True),
    "shell": ToolKind("the shell tool", _RUN, {"type": "shell", "environment": {"type": "local"}}, "commands"),
    "local_shell": ToolKind("the local_shell tool", _RUN, {"type": "local_shell"}, "command"),
    "apply_patch": ToolKind("the apply_patch tool", _CREATE, {"type": "apply_patch"}, "diff"),
    "tool_search": ToolKind(
        "a tool search by the client",
        _SEARCH,
        {"type": "tool_search", **_CLIENT_SEARCH, "parameters": _TEXT | {"additionalProperties": False}},
        "text",
    ),
    "bash": ToolKind("the bash tool", _RUN, {"type": "bash_20250124", "name": "bash"}, "command", (Api.ANTHROPIC,)),
    "text_editor": ToolKind(
        "the text editor tool",
        _CREATE,
        {"type": "text_editor_20250728", "name": "str_replace_based_edit_tool"},
        "file_text",
        (Api.ANTHROPIC,),
    ),
}
GRAMMAR_WORDS = ("u9", "u7")
_TO_TEST_GRAMMARS = {
    "choice": _custom("a grammar that allows two words", 'start: "{}" | "{}"'.format(*GRAMMAR_WORDS)),
    "described_choice": _custom(
        "a description of two words", description="Save a note: {} or {}".format(*GRAMMAR_WORDS)
    ),
}


def kind_form(name: str) -> str:
    return f"as_{name}_tool"


def allowing_form(mode: str) -> str:
    return f"first_tool_ruled_out_{mode}"


ERROR_FORM = "result_is_error"


def _ruling_out_first_tool(api: Api, mode: str) -> Form:
    def write(body: Body) -> Body:
        names = [{"name": _name_of(tool)} for tool in as_list(body.get("tools"))[1:]]
        tools = [{"type": "function"} | ({"function": name} if api is Api.CHAT else name) for name in names]
        allowed = {"mode": mode, "tools": tools}
        return body | {
            "tool_choice": {"type": "allowed_tools"} | ({"allowed_tools": allowed} if api is Api.CHAT else allowed)
        }

    def is_in(body: Body) -> bool:
        choice = as_dict(body.get("tool_choice"))
        allowed = as_dict(choice.get("allowed_tools")) or choice
        return allowed.get("mode") == mode and len(as_list(allowed.get("tools"))) < len(as_list(body.get("tools")))

    return Form(write, is_in, what=f"allowed_tools in the mode {mode}")


def tool_forms(api: Api) -> Mapping[str, Form]:
    """Returns the forms whose effect the probes of tools test."""
    forms = {
        kind_form(name): Form(partial(kind.written, api), partial(kind.is_in, api), what=kind.what)
        for name, kind in (KINDS | _TO_TEST_GRAMMARS).items()
        if api in kind.apis
    }
    if api is not Api.ANTHROPIC:
        return forms | {allowing_form(mode): _ruling_out_first_tool(api, mode) for mode in ("auto", "required")}
    results = ("messages", "content", {"type": "tool_result"})
    failed = at(results, lambda result: result | {"is_error": True}, lambda result: result.get("is_error") is True)
    return forms | {ERROR_FORM: replace(failed, what="a result marked is_error")}
