# Written by `python -m benchmarks.clients profiles`, from pydantic-ai-slim 2.84.0.
format: 2
description: "Pydantic AI, set to Chat Completions."
modes: [chat, chat-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of stream_options.include_usage, strict, tool_choice", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "the extra_content, reasoning_content of earlier turns, at its real size", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a conversation of more than twenty rounds, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: pydantic-ai-chat
    api: chat
    modes: [chat, chat-stream]
    sends_back: [extra_content, reasoning_content]
    request:
      messages:
        - {role: system, content: <text 47>}
        - {role: user, content: <text 60>}
        - {role: assistant, content: <text 41>}
        - {role: user, content: <text 25>}
        - {role: assistant, content: <text 66>}
        - {role: user, content: <text 28>}
        - {<repeat>: 2, of: [{role: assistant, content: <text 27>}, {role: user, content: <text 25>}]}
        - {role: assistant, content: null, tool_calls: [{id: call_000000000000000000000001, type: function, function: {name: get_weather, arguments: <json 16>}}, {id: call_000000000000000000000002, type: function, function: {name: get_weather, arguments: <json 15>}}]}
        - {role: tool, tool_call_id: call_000000000000000000000001, content: <text 14>}
        - {role: tool, tool_call_id: call_000000000000000000000002, content: <text 13>}
        - {role: assistant, content: null, tool_calls: [{id: call_000000000000000000000003, type: function, function: {name: current_time, arguments: "{}"}}]}
        - {role: tool, tool_call_id: call_000000000000000000000003, content: <text 9>}
      stream_options: {include_usage: true}
      tool_choice: auto
      tools:
        - {type: function, function: {name: get_weather, description: <text 26>, parameters: {additionalProperties: false, properties: {city: {type: string}}, required: [city], type: object}, strict: true}}
        - {type: function, function: {name: current_time, description: <text 21>, parameters: {additionalProperties: false, properties: {}, type: object}}}
  - probe: params.defaults.stream_false
    why: "it sends stream: false"
  - probe: tools.long_conversation
    undecided: pass
    why: a real task takes many tool rounds, and the model must still see the first result
  - probe: tools.text
    undecided: pass
    why: what the model says around its calls must reach the user whole
  - rule: "*"
    unless_survived_by: pydantic-ai-chat
    within: profile
    why: pydantic-ai-chat must read each reply without an exception, and without damage
