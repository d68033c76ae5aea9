# Written by `python -m benchmarks.clients profiles`, from openai 6.49.0.
format: 2
description: "The official Node SDK with its stream helpers, on Chat Completions."
modes: [chat, chat-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of stream_options.include_usage, tool_choice", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a long conversation, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: openai-node
    api: chat
    modes: [chat, chat-stream]
    request:
      messages:
        - {role: system, content: <text 47>}
        - {role: user, content: <text 60>}
        - {role: assistant, content: <text 41>}
        - {role: user, content: <text 25>}
        - {role: assistant, content: <text 66>}
        - {role: user, content: <text 28>}
        - {<repeat>: 2, of: [{role: assistant, content: <text 27>}, {role: user, content: <text 25>}]}
        - {role: assistant, content: null, tool_calls: [{id: call_000000000000000000000001, type: function, function: {arguments: <json 16>, name: get_weather}}, {id: call_000000000000000000000002, type: function, function: {arguments: <json 15>, name: get_weather}}]}
        - {role: tool, tool_call_id: call_000000000000000000000001, content: <text 14>}
        - {role: tool, tool_call_id: call_000000000000000000000002, content: <text 13>}
        - {role: assistant, content: null, tool_calls: [{id: call_000000000000000000000003, type: function, function: {arguments: "{}", name: current_time}}]}
        - {role: tool, tool_call_id: call_000000000000000000000003, content: <text 9>}
      tools:
        - {type: function, function: {name: get_weather, parameters: {type: object, properties: {city: {type: string}}, required: [city]}, description: <text 26>}}
        - {type: function, function: {name: current_time, parameters: {type: object, properties: {}}, description: <text 21>}}
      stream_options: {include_usage: true}
      tool_choice: auto
  - rule: "*"
    unless_survived_by: openai-node
    within: profile
    why: openai-node must read each reply without an exception, and without damage
