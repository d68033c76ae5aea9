# Written by `python -m benchmarks.clients profiles`, from ai 6.0.347, @ai-sdk/openai 3.0.141.
format: 2
description: "The Vercel AI SDK, through its OpenAI provider, on Responses."
modes: [responses, responses-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of id, tool_choice", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "the reasoning of earlier turns, at its real size", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a long conversation, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: vercel-ai-responses
    api: responses
    modes: [responses, responses-stream]
    sends_back: [reasoning]
    request:
      input:
        - {role: system, content: <text 47>}
        - {role: user, content: [{type: input_text, text: <text 60>}]}
        - {type: item_reference, id: rs_000000000000000000000000000000000000000000000001}
        - {type: item_reference, id: msg_000000000000000000000000000000000000000000000002}
        - {role: user, content: [{type: input_text, text: <text 25>}]}
        - {<repeat>: 3, of: [{type: item_reference, id: rs_000000000000000000000000000000000000000000000005}, {type: item_reference, id: msg_000000000000000000000000000000000000000000000006}, {role: user, content: [{type: input_text, text: <text 32>}]}]}
        - {type: item_reference, id: rs_000000000000000000000000000000000000000000000007}
        - {type: function_call, call_id: call_000000000000000000000008, name: get_weather, arguments: <json 16>}
        - {type: function_call, call_id: call_000000000000000000000009, name: get_weather, arguments: <json 15>}
        - {type: function_call_output, call_id: call_000000000000000000000008, output: <text 14>}
        - {type: function_call_output, call_id: call_000000000000000000000009, output: <text 13>}
        - {type: item_reference, id: rs_000000000000000000000000000000000000000000000012}
        - {type: function_call, call_id: call_000000000000000000000013, name: current_time, arguments: "{}"}
        - {type: function_call_output, call_id: call_000000000000000000000013, output: <text 9>}
      tools:
        - {type: function, name: get_weather, description: <text 26>, parameters: {$schema: "http://json-schema.org/draft-07/schema#", type: object, properties: {city: {type: string}}, required: [city], additionalProperties: false}}
        - {type: function, name: current_time, description: <text 21>, parameters: {$schema: "http://json-schema.org/draft-07/schema#", type: object, properties: {}, additionalProperties: false}}
      tool_choice: auto
  - rule: "*"
    unless_survived_by: vercel-ai-responses
    within: profile
    why: vercel-ai-responses must read each reply without an exception, and without damage
