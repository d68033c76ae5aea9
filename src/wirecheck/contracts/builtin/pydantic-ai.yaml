# Written by `python -m benchmarks.clients profiles`, from pydantic-ai-slim 2.84.0.
format: 2
description: "Pydantic AI with its defaults, on Responses."
modes: [responses, responses-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of strict, tool_choice", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a conversation of more than twenty rounds, and your own texts and tools", how: make a contract from your own traffic}
rows:
  - profile: pydantic-ai
    api: responses
    modes: [responses, responses-stream]
    request:
      input:
        - {role: user, content: <text 60>}
        - {role: assistant, content: <text 41>}
        - {role: user, content: <text 25>}
        - {role: assistant, content: <text 66>}
        - {role: user, content: <text 28>}
        - {<repeat>: 2, of: [{role: assistant, content: <text 27>}, {role: user, content: <text 25>}]}
        - {name: get_weather, arguments: <json 16>, call_id: call_000000000000000000000001, type: function_call}
        - {name: get_weather, arguments: <json 15>, call_id: call_000000000000000000000002, type: function_call}
        - {type: function_call_output, call_id: call_000000000000000000000001, output: <text 14>}
        - {type: function_call_output, call_id: call_000000000000000000000002, output: <text 13>}
        - {name: current_time, arguments: "{}", call_id: call_000000000000000000000003, type: function_call}
        - {type: function_call_output, call_id: call_000000000000000000000003, output: <text 9>}
      instructions: <text 47>
      tool_choice: auto
      tools:
        - {name: get_weather, parameters: {additionalProperties: false, properties: {city: {type: string}}, required: [city], type: object}, type: function, description: <text 26>, strict: true}
        - {name: current_time, parameters: {additionalProperties: false, properties: {}, type: object}, type: function, description: <text 21>, strict: false}
  - probe: params.defaults.stream_false
    why: "it sends stream: false"
  - probe: tools.long_conversation
    undecided: pass
    why: a real task takes many tool rounds, and the model must still see the first result
  - probe: tools.text
    undecided: pass
    why: what the model says around its calls must reach the user whole
  - rule: "*"
    unless_survived_by: pydantic-ai
    within: profile
    why: pydantic-ai must read each reply without an exception, and without damage
