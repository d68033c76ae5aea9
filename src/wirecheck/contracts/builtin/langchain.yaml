# Written by `python -m benchmarks.clients profiles`, from langchain-openai 1.8.11.
format: 2
description: "LangChain's ChatOpenAI, with tools and structured output."
modes: [chat, chat-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of max_completion_tokens, response_format.json_schema.name, response_format.json_schema.strict, response_format.type", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a long conversation, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: langchain
    api: chat
    modes: [chat, chat-stream]
    request:
      messages:
        - {content: <text 47>, role: system}
        - {content: <text 60>, role: user}
        - {content: <text 41>, role: assistant}
        - {content: <text 25>, role: user}
        - {content: <text 66>, role: assistant}
        - {content: <text 28>, role: user}
        - {<repeat>: 2, of: [{content: <text 27>, role: assistant}, {content: <text 25>, role: user}]}
        - {content: null, role: assistant, tool_calls: [{type: function, id: call_000000000000000000000001, function: {name: get_weather, arguments: <json 17>}}, {type: function, id: call_000000000000000000000002, function: {name: get_weather, arguments: <json 16>}}]}
        - {content: <text 14>, role: tool, tool_call_id: call_000000000000000000000001}
        - {content: <text 13>, role: tool, tool_call_id: call_000000000000000000000002}
        - {content: null, role: assistant, tool_calls: [{type: function, id: call_000000000000000000000003, function: {name: current_time, arguments: "{}"}}]}
        - {content: <text 9>, role: tool, tool_call_id: call_000000000000000000000003}
      max_completion_tokens: 2000
      tools:
        - {type: function, function: {name: get_weather, description: <text 26>, parameters: {properties: {city: {type: string}}, required: [city], type: object}}}
        - {type: function, function: {name: current_time, description: <text 21>, parameters: {properties: {}, type: object}}}
  - profile: langchain2
    api: chat
    modes: [chat]
    steps: [request, schema]
    request:
      messages:
        - {content: <text 12>, role: user}
      max_completion_tokens: 2000
      response_format: {type: json_schema, json_schema: {schema: {properties: {mood: {enum: [zq1, zq2], title: <text 4>, type: string}}, required: [mood], title: <text 4>, type: object, additionalProperties: false}, name: Mood, strict: true}}
  - probe: params.defaults.stream_false
    why: "it sends stream: false"
  - rule: "*"
    unless_survived_by: langchain
    within: profile
    why: langchain must read each reply without an exception, and without damage
