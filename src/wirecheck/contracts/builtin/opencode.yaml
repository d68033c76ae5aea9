# Written by `python -m benchmarks.clients profiles`, from opencode-ai 1.19.5.
format: 2
description: "opencode, on Chat Completions."
modes: [chat-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of max_tokens, stream_options.include_usage, tool_choice", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "the reasoning_content of earlier turns, at its real size", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a conversation of more than twenty rounds, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: opencode
    api: chat
    modes: [chat-stream]
    sends_back: [reasoning_content]
    request:
      max_tokens: 32000
      messages:
        - {"role": "system", "content": "<text 9599>"}
        - {"role": "user", "content": "<text 60>"}
        - {"role": "assistant", "content": "<text 41>"}
        - {"role": "user", "content": [{"type": "text", "text": "<text 19>"}, {"type": "text", "text": "<text 25>"}]}
        - {"role": "assistant", "content": "", "tool_calls": [{"id": "call_000000000000000000000001", "type": "function", "function": {"name": "read", "arguments": "{}"}}]}
        - {"role": "tool", "tool_call_id": "call_000000000000000000000001", "content": "<text 135>"}
      tools:
        - {"type": "function", "function": {"name": "bash", "description": "<text 4628>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"command": {"type": "string", "description": "<text 22>"}, "timeout": {"minimum": -9007199254740991, "exclusiveMinimum": 0, "type": "integer", "maximum": 9007199254740991, "description": "<text 32>"}, "workdir": {"type": "string", "description": "<text 114>"}}, "required": ["command"]}}}
        - {"type": "function", "function": {"name": "edit", "description": "<text 1369>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"filePath": {"type": "string", "description": "<text 39>"}, "oldString": {"type": "string", "description": "<text 19>"}, "newString": {"type": "string", "description": "<text 62>"}, "replaceAll": {"type": "boolean", "description": "<text 52>"}}, "required": ["filePath", "oldString", "newString"]}}}
        - {"type": "function", "function": {"name": "glob", "description": "<text 517>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"pattern": {"type": "string", "description": "<text 39>"}, "path": {"type": "string", "description": "<text 268>"}}, "required": ["pattern"]}}}
        - {"type": "function", "function": {"name": "grep", "description": "<text 657>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"pattern": {"type": "string", "description": "<text 48>"}, "path": {"type": "string", "description": "<text 70>"}, "include": {"type": "string", "description": "<text 65>"}}, "required": ["pattern"]}}}
        - {"type": "function", "function": {"name": "question", "description": "<text 657>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"questions": {"type": "array", "items": {"type": "object", "properties": {"question": {"type": "string", "description": "<text 17>"}, "header": {"type": "string", "description": "<text 31>"}, "options": {"type": "array", "items": {"type": "object", "properties": {"label": {"type": "string", "description": "<text 33>"}, "description": {"type": "string", "description": "<text 21>"}}, "required": ["label", "description"]}, "description": "<text 17>"}, "multiple": {"type": "boolean", "description": "<text 32>"}}, "required": ["question", "header", "options"]}, "description": "<text 16>"}}, "required": ["questions"]}}}
        - {"type": "function", "function": {"name": "read", "description": "<text 1158>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"filePath": {"type": "string", "description": "<text 50>"}, "offset": {"minimum": 0, "type": "integer", "maximum": 9007199254740991, "description": "<text 49>"}, "limit": {"minimum": 0, "type": "integer", "maximum": 9007199254740991, "description": "<text 54>"}}, "required": ["filePath"]}}}
        - {"type": "function", "function": {"name": "skill", "description": "<text 399>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"name": {"type": "string", "description": "<text 43>"}}, "required": ["name"]}}}
        - {"type": "function", "function": {"name": "task", "description": "<text 3019>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"description": {"type": "string", "description": "<text 43>"}, "prompt": {"type": "string", "description": "<text 33>"}, "subagent_type": {"type": "string", "description": "<text 50>"}, "task_id": {"type": "string", "description": "<text 187>"}, "command": {"type": "string", "description": "<text 36>"}}, "required": ["description", "prompt", "subagent_type"]}}}
        - {"type": "function", "function": {"name": "todowrite", "description": "<text 2012>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"todos": {"type": "array", "items": {"type": "object", "properties": {"content": {"type": "string", "description": "<text 29>"}, "status": {"type": "string", "description": "<text 70>"}, "priority": {"type": "string", "description": "<text 45>"}}, "required": ["content", "status", "priority"]}, "description": "<text 21>"}}, "required": ["todos"]}}}
        - {"type": "function", "function": {"name": "webfetch", "description": "<text 750>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"url": {"type": "string", "description": "<text 29>"}, "format": {"type": "string", "enum": ["text", "markdown", "html"], "description": "<text 84>", "default": "markdown"}, "timeout": {"type": "number", "description": "<text 37>"}}, "required": ["url"]}}}
        - {"type": "function", "function": {"name": "write", "description": "<text 623>", "parameters": {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": {"content": {"type": "string", "description": "<text 32>"}, "filePath": {"type": "string", "description": "<text 71>"}}, "required": ["content", "filePath"]}}}
      tool_choice: "auto"
      stream_options: {"include_usage": true}
  - probe: usage.cache_share
    on_failure: warn
    undecided: pass_if_untried
    why: it sends its whole history in each turn, and pays in full for what is not cached
  - probe: tools.long_conversation
    undecided: pass
    why: a real task takes many tool rounds, and the model must still see the first result
  - probe: tools.text
    undecided: pass
    why: what the model says around its calls must reach the user whole
  - rule: "*"
    unless_survived_by: opencode
    within: profile
    why: opencode must read each reply without an exception, and without damage
