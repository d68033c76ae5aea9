# Written by `python -m benchmarks.clients profiles`, from openai 3.76.1.
format: 2
description: "The official Python SDK with its stream and parse helpers, on Chat Completions."
modes: [chat, chat-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of response_format.json_schema.name, response_format.json_schema.strict, response_format.type, strict", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a long conversation, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: openai-python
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
        - {type: function, function: {name: get_weather, description: <text 26>, parameters: {type: object, properties: {city: {type: string}}, required: [city], additionalProperties: false}, strict: true}}
        - {type: function, function: {name: current_time, description: <text 21>, parameters: {type: object, properties: {}, required: [], additionalProperties: false}, strict: true}}
  - profile: openai-python2
    api: chat
    modes: [chat, chat-stream]
    steps: [request, schema]
    request:
      messages:
        - {role: user, content: <text 12>}
      response_format: {type: json_schema, json_schema: {schema: {properties: {mood: {enum: [zq1, zq2], title: <text 4>, type: string}}, required: [mood], title: <text 4>, type: object, additionalProperties: false}, name: Mood, strict: true}}
  - probe: params.defaults.stream_false
    why: "it sends stream: false"
  - rule: "*"
    unless_survived_by: openai-python
    within: profile
    why: openai-python must read each reply without an exception, and without damage
