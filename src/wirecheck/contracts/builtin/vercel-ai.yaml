# Written by `python -m benchmarks.clients profiles`, from ai 6.0.347, @ai-sdk/openai-compatible 2.0.92.
format: 2
description: "The Vercel AI SDK, through its openai-compatible provider."
modes: [chat, chat-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of stream_options.include_usage, tool_choice", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "the reasoning_content of earlier turns, at its real size", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a long conversation, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: vercel-ai
    api: chat
    modes: [chat, chat-stream]
    sends_back: [reasoning_content]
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
      tools:
        - {type: function, function: {name: get_weather, description: <text 26>, parameters: {$schema: "http://json-schema.org/draft-07/schema#", type: object, properties: {city: {type: string}}, required: [city], additionalProperties: false}}}
        - {type: function, function: {name: current_time, description: <text 21>, parameters: {$schema: "http://json-schema.org/draft-07/schema#", type: object, properties: {}, additionalProperties: false}}}
      tool_choice: auto
      stream_options: {include_usage: true}
  - rule: "*"
    unless_survived_by: vercel-ai
    within: profile
    why: vercel-ai must read each reply without an exception, and without damage
