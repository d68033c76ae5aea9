# Written by `python -m benchmarks.clients profiles`, from @openai/codex 0.177.3.
format: 2
description: "Codex CLI, which speaks only Responses."
modes: [responses-stream]
max_failure_rate: 0.05
not_tested:
  - {what: "the effect of client_metadata, external_web_access, id, include, parallel_tool_calls, prompt_cache_key, reasoning.summary, status, store, strict, tool_choice", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "the reasoning of earlier turns, at its real size", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a conversation of more than twenty rounds, and your own texts and tools", how: make a contract from your own traffic}
  - {what: "whether its requests to GPT-5.5 and later arrive whole", how: make a contract from your own traffic}
rows:
  - profile: codex
    api: responses
    modes: [responses-stream]
    sends_back: [reasoning]
    request:
      input:
        - {type: message, id: msg_000000000000000000000000000000000001, role: developer, content: [{type: input_text, text: <text 16979>}]}
        - {type: message, id: msg_000000000000000000000000000000000002, role: developer, content: [{type: input_text, text: <text 47>}, {type: input_text, text: <text 593>}, {type: input_text, text: <text 3882>}]}
        - {type: message, id: msg_000000000000000000000000000000000003, role: user, content: [{type: input_text, text: <text 445>}]}
        - {type: message, id: msg_000000000000000000000000000000000004, role: user, content: [{type: input_text, text: <text 60>}]}
        - {type: reasoning, id: rs_000000000000000000000000000000000000000000000005, summary: null, content: null, encrypted_content: null}
        - {type: message, status: completed, id: msg_000000000000000000000000000000000000000000000006, role: assistant, content: [{type: output_text, text: <text 41>, annotations: [], logprobs: []}]}
        - {type: message, id: msg_000000000000000000000000000000000007, role: user, content: [{type: input_text, text: <text 25>}]}
        - {type: reasoning, id: rs_000000000000000000000000000000000000000000000008, summary: null, content: null, encrypted_content: null}
        - {type: message, status: completed, id: msg_000000000000000000000000000000000000000000000009, role: assistant, content: [{type: output_text, text: <text 66 82>, annotations: [], logprobs: []}]}
        - {type: message, id: msg_000000000000000000000000000000000010, role: user, content: [{type: input_text, text: <text 28>}]}
        - {type: reasoning, id: rs_000000000000000000000000000000000000000000000011, summary: null, content: null, encrypted_content: null}
        - {type: message, status: completed, id: msg_000000000000000000000000000000000000000000000012, role: assistant, content: [{type: output_text, text: <text 9>, annotations: [], logprobs: []}]}
        - {type: message, id: msg_000000000000000000000000000000000013, role: user, content: [{type: input_text, text: <text 58>}]}
        - {type: reasoning, id: rs_000000000000000000000000000000000000000000000014, summary: null, content: null, encrypted_content: null}
        - {type: function_call, status: completed, id: fc_000000000000000000000000000000000000000000000015, name: exec_command, arguments: <json 19>, call_id: call_000000000000000000000016}
        - {type: function_call, status: completed, id: fc_000000000000000000000000000000000000000000000017, name: exec_command, arguments: <json 19>, call_id: call_000000000000000000000018}
        - {type: function_call_output, id: fco_000000000000000000000000000000000019, call_id: call_000000000000000000000016, output: <text 116>}
        - {type: function_call_output, id: fco_000000000000000000000000000000000020, call_id: call_000000000000000000000018, output: <text 115>}
        - {type: reasoning, id: rs_000000000000000000000000000000000000000000000021, summary: null, content: null, encrypted_content: null}
        - {type: message, status: completed, id: msg_000000000000000000000000000000000000000000000022, role: assistant, content: [{type: output_text, text: <text 129>, annotations: [], logprobs: []}]}
        - {type: message, id: msg_000000000000000000000000000000000023, role: user, content: [{type: input_text, text: <text 22>}]}
        - {type: reasoning, id: rs_000000000000000000000000000000000000000000000024, summary: null, encrypted_content: null}
        - {type: function_call, status: completed, id: fc_000000000000000000000000000000000000000000000025, name: list_agent_models, arguments: "{}", call_id: call_000000000000000000000026}
        - {type: function_call_output, id: fco_000000000000000000000000000000000027, call_id: call_000000000000000000000026, output: <text 1648>}
      tools:
        - {type: function, name: exec_command, description: <text 82>, strict: false, parameters: {type: object, properties: {cmd: {type: string, description: <text 25>}, justification: {type: string, description: <text 70>}, login: {type: boolean, description: <text 45>}, max_output_tokens: {type: number, description: <text 87>}, prefix_rule: {type: array, description: <text 118>, items: {type: string}}, sandbox_permissions: {type: string, description: <text 107>, enum: [use_default, require_escalated]}, shell: {type: string, description: <text 61>}, tty: {type: boolean, description: <text 72>}, workdir: {type: string, description: <text 60>}, yield_time_ms: {type: number, description: <text 83>}}, required: [cmd], additionalProperties: false}}
        - {type: function, name: write_stdin, description: <text 80>, strict: false, parameters: {type: object, properties: {chars: {type: string, description: <text 72>}, max_output_tokens: {type: number, description: <text 87>}, session_id: {type: number, description: <text 47>}, yield_time_ms: {type: number, description: <text 128>}}, required: [session_id], additionalProperties: false}}
        - {type: namespace, name: message_user, description: <text 23>, tools: [{type: function, name: request_user_input, description: <text 120>, strict: false, parameters: {type: object, properties: {questions: {type: array, description: <text 56>, items: {type: object, properties: {header: {type: string, description: <text 55>}, id: {type: string, description: <text 51>}, options: {type: array, description: <text 224>, items: {type: object, properties: {description: {type: string, description: <text 58>}, label: {type: string, description: <text 30>}}, required: [label, description], additionalProperties: false}}, question: {type: string, description: <text 41>}}, required: [id, header, question, options], additionalProperties: false}}}, required: [questions], additionalProperties: false}}]}
        - {type: function, name: view_image, description: <text 124>, strict: false, parameters: {type: object, properties: {path: {type: string, description: <text 39>}}, required: [path], additionalProperties: false}}
        - {type: function, name: list_agent_models, description: <text 145>, strict: false, parameters: {type: object, properties: {}, additionalProperties: false}}
        - {type: namespace, name: multi_agent_v1, description: <text 43>, tools: [{type: function, name: close_agent, description: <text 298>, strict: false, parameters: {type: object, properties: {target: {type: string, description: <text 37>}}, required: [target], additionalProperties: false}}, {type: function, name: resume_agent, description: <text 89>, strict: false, parameters: {type: object, properties: {id: {type: string, description: <text 19>}}, required: [id], additionalProperties: false}}, {type: function, name: send_input, description: <text 215>, strict: false, parameters: {type: object, properties: {interrupt: {type: boolean, description: <text 98>}, items: {type: array, description: <text 96>, items: {type: object, properties: {audio_url: {type: string, description: <text 34>}, image_url: {type: string, description: <text 29>}, name: {type: string, description: <text 43>}, path: {type: string, description: <text 173>}, text: {type: string, description: <text 31>}, type: {type: string, description: <text 81>}}, additionalProperties: false}}, message: {type: string, description: <text 76>}, target: {type: string, description: <text 39>}}, required: [target], additionalProperties: false}}, {type: function, name: spawn_agent, description: <text 4056>, strict: false, parameters: {type: object, properties: {fork_context: {type: boolean, description: <text 111>}, items: {type: array, description: <text 96>, items: {type: object, properties: {audio_url: {type: string, description: <text 34>}, image_url: {type: string, description: <text 29>}, name: {type: string, description: <text 43>}, path: {type: string, description: <text 173>}, text: {type: string, description: <text 31>}, type: {type: string, description: <text 81>}}, additionalProperties: false}}, message: {type: string, description: <text 71>}, model: {type: string, description: <text 77>}, reasoning_effort: {type: string, description: <text 79>}}, additionalProperties: false}}, {type: function, name: wait_agent, description: <text 252>, strict: false, parameters: {type: object, properties: {targets: {type: array, description: <text 77>, items: {type: string}}, timeout_ms: {type: number, description: <text 120>}}, required: [targets], additionalProperties: false}}]}
        - {type: namespace, name: goals, description: <text 29>, tools: [{type: function, name: create_goal, description: <text 265>, strict: false, parameters: {type: object, properties: {objective: {type: string, description: <text 151>}, token_budget: {type: integer, description: <text 73>}}, required: [objective], additionalProperties: false}}, {type: function, name: get_goal, description: <text 122>, strict: false, parameters: {type: object, properties: {}, required: [], additionalProperties: false}}, {type: function, name: update_goal, description: <text 1541>, strict: false, parameters: {type: object, properties: {status: {type: string, description: <text 370>, enum: [complete, blocked, paused]}}, required: [status], additionalProperties: false}}]}
        - {type: web_search, external_web_access: false}
      tool_choice: auto
      parallel_tool_calls: true
      reasoning: {summary: auto}
      store: false
      include: [reasoning.encrypted_content]
      prompt_cache_key: x00000000000000000000000000000000028
      client_metadata: {root_turn_id: x00000000000000000000000000000000029, session_id: x00000000000000000000000000000000028, thread_id: x00000000000000000000000000000000028, turn_id: x00000000000000000000000000000000029, x-codex-installation-id: x00000000000000000000000000000000030, x-codex-turn-metadata: x0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000031, x-codex-window-id: x0000000000000000000000000000000000032}
  - profile: codex-gpt-5
    api: responses
    modes: [responses-stream]
    steps: [request, kinds]
    models: ["gpt-5.5*", "*/gpt-5.5*"]
    why: "what it sends to a model of this name"
    request:
      input:
        - {type: message, id: msg_000000000000000000000000000000000001, role: developer, content: [{type: input_text, text: <text 21299>}]}
        - {type: message, id: msg_000000000000000000000000000000000002, role: developer, content: [{type: input_text, text: <text 47>}, {type: input_text, text: <text 3126>}, {type: input_text, text: <text 3882>}, {type: input_text, text: <text 183>}]}
        - {type: message, id: msg_000000000000000000000000000000000003, role: user, content: [{type: input_text, text: <text 445>}]}
        - {type: message, id: msg_000000000000000000000000000000000004, role: user, content: [{type: input_text, text: <text 22>}]}
        - {type: reasoning, id: rs_000000000000000000000000000000000000000000000005, summary: [], encrypted_content: null}
        - {type: custom_tool_call, id: ctc_000000000000000000000000000000000000000000000006, status: completed, call_id: call_000000000000000000000007, name: apply_patch, input: <text 8>}
        - {type: custom_tool_call_output, id: ctco_000000000000000000000000000000000008, call_id: call_000000000000000000000007, output: <text 101>}
      tools:
        - {type: function, name: exec_command, description: <text 82>, strict: false, parameters: {type: object, properties: {cmd: {type: string, description: <text 25>}, justification: {type: string, description: <text 70>}, login: {type: boolean, description: <text 45>}, max_output_tokens: {type: number, description: <text 87>}, prefix_rule: {type: array, description: <text 118>, items: {type: string}}, sandbox_permissions: {type: string, description: <text 107>, enum: [use_default, require_escalated]}, shell: {type: string, description: <text 61>}, tty: {type: boolean, description: <text 72>}, workdir: {type: string, description: <text 60>}, yield_time_ms: {type: number, description: <text 83>}}, required: [cmd], additionalProperties: false}}
        - {type: function, name: write_stdin, description: <text 80>, strict: false, parameters: {type: object, properties: {chars: {type: string, description: <text 72>}, max_output_tokens: {type: number, description: <text 87>}, session_id: {type: number, description: <text 47>}, yield_time_ms: {type: number, description: <text 128>}}, required: [session_id], additionalProperties: false}}
        - {type: custom, name: apply_patch, description: <text 108>, format: {type: grammar, syntax: lark, definition: "start: /[\\s\\S]+/"}}
        - {type: function, name: view_image, description: <text 124>, strict: false, parameters: {type: object, properties: {path: {type: string, description: <text 39>}}, required: [path], additionalProperties: false}}
        - {type: function, name: list_agent_models, description: <text 145>, strict: false, parameters: {type: object, properties: {}, additionalProperties: false}}
        - {type: tool_search, execution: client, description: <text 372>, parameters: {type: object, properties: {limit: {type: number, description: <text 49>}, query: {type: string, description: <text 32>}}, required: [query], additionalProperties: false}}
        - {type: web_search, external_web_access: false, search_content_types: [text, image]}
      tool_choice: auto
      parallel_tool_calls: true
      reasoning: {effort: medium}
      store: false
      include: [reasoning.encrypted_content]
      prompt_cache_key: x00000000000000000000000000000000009
      text: {verbosity: low}
      client_metadata: {root_turn_id: x00000000000000000000000000000000010, session_id: x00000000000000000000000000000000009, thread_id: x00000000000000000000000000000000009, turn_id: x00000000000000000000000000000000010, x-codex-installation-id: x00000000000000000000000000000000011, x-codex-turn-metadata: x0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000012, x-codex-window-id: x0000000000000000000000000000000000013}
  - profile: codex-gpt-6
    api: responses
    modes: [responses-stream]
    steps: [request, kinds]
    models: ["gpt-6.2-sol*", "*/gpt-6.2-sol*", "gpt-5.6-luna*", "*/gpt-5.6-luna*", "gpt-5.6-sol*", "*/gpt-5.6-sol*", "gpt-5.6-terra*", "*/gpt-5.6-terra*", "gpt-6-astra*", "*/gpt-6-astra*", "gpt-6-luna*", "*/gpt-6-luna*", "gpt-6-sol*", "*/gpt-6-sol*", "gpt-6.1-sol*", "*/gpt-6.1-sol*", "gpt-6.1-terra*", "*/gpt-6.1-terra*", "gpt-6.2-astra*", "*/gpt-6.2-astra*", "gpt-6.3-astra*", "*/gpt-6.3-astra*", "gpt-daybreak-blue-latest*", "*/gpt-daybreak-blue-latest*", "gpt-daybreak-red-latest*", "*/gpt-daybreak-red-latest*", "codex-auto-review*", "*/codex-auto-review*"]
    why: "what it sends to a model of this name"
    request:
      input:
        - {type: additional_tools, id: at_000000000000000000000000000000000001, role: developer, tools: [{type: namespace, name: functions, description: "", tools: [{type: custom, name: exec, description: <text 10413>, format: {type: grammar, syntax: lark, definition: "start: /[\\s\\S]+/"}}, {type: function, name: wait, description: <text 769>, strict: false, parameters: {type: object, properties: {cell_id: {type: string, description: <text 36>}, max_tokens: {type: number, description: <text 65>}, terminate: {type: boolean, description: <text 68>}, yield_time_ms: {type: number, description: <text 55>}}, required: [cell_id], additionalProperties: false}}, {type: function, name: request_user_input_async, description: <text 556>, strict: false, parameters: {type: object, properties: {questions: {type: array, description: <text 75>, items: {type: object, properties: {options: {type: array, description: <text 324>, items: {type: string}, minItems: 1}, title: {type: string, description: <text 83>}}, required: [title], additionalProperties: false}, minItems: 1}}, required: [questions], additionalProperties: false}}, {type: function, name: send_message_to_user_async, description: <text 613>, strict: false, parameters: {type: object, properties: {message: {type: string, description: <text 51>}}, required: [message], additionalProperties: false}}, {type: function, name: list_agent_models, description: <text 145>, strict: false, parameters: {type: object, properties: {}, additionalProperties: false}}]}, {type: namespace, name: clock, description: <text 38>, tools: [{type: function, name: sleep, description: <text 143>, strict: false, parameters: {type: object, properties: {duration_ms: {type: number, description: <text 66>}}, required: [duration_ms], additionalProperties: false}}]}, {type: namespace, name: collaboration, description: <text 43>, tools: [{type: function, name: followup_task, description: <text 232>, strict: false, parameters: {type: object, properties: {message: {type: string, description: <text 41>, encrypted: true}, target: {type: string, description: <text 79>}}, required: [target, message], additionalProperties: false}}, {type: function, name: interrupt_agent, description: <text 136>, strict: false, parameters: {type: object, properties: {target: {type: string, description: <text 64>}}, required: [target], additionalProperties: false}}, {type: function, name: list_agents, description: <text 88>, strict: false, parameters: {type: object, properties: {path_prefix: {type: string, description: <text 79>}}, additionalProperties: false}}, {type: function, name: send_message, description: <text 105>, strict: false, parameters: {type: object, properties: {message: {type: string, description: <text 42>, encrypted: true}, target: {type: string, description: <text 62>}}, required: [target, message], additionalProperties: false}}, {type: function, name: spawn_agent, description: <text 1130>, strict: false, parameters: {type: object, properties: {fork_turns: {type: string, description: <text 126>}, message: {type: string, description: <text 42>, encrypted: true}, model: {type: string, description: <text 77>}, reasoning_effort: {type: string, description: <text 79>}, task_name: {type: string, description: <text 76>}}, required: [task_name, message], additionalProperties: false}}, {type: function, name: wait_agent, description: <text 383>, strict: false, parameters: {type: object, properties: {timeout_ms: {type: number, description: <text 67>}}, additionalProperties: false}}]}]}
        - {type: message, id: msg_000000000000000000000000000000000002, role: developer, content: [{type: input_text, text: <text 25933>}]}
        - {type: message, id: msg_000000000000000000000000000000000003, role: developer, content: [{type: input_text, text: <text 47>}, {type: input_text, text: <text 593>}, {type: input_text, text: <text 3882>}, {type: input_text, text: <text 121>}]}
        - {<repeat>: 2, of: [{type: message, id: msg_000000000000000000000000000000000004, role: developer, content: [{type: input_text, text: <text 1336>}]}]}
        - {type: message, id: msg_000000000000000000000000000000000006, role: user, content: [{type: input_text, text: <text 445>}]}
        - {type: message, id: msg_000000000000000000000000000000000007, role: user, content: [{type: input_text, text: <text 15>}]}
        - {type: reasoning, id: rs_000000000000000000000000000000000000000000000008, summary: [], encrypted_content: null}
        - {type: custom_tool_call, id: ctc_000000000000000000000000000000000000000000000009, status: completed, call_id: call_000000000000000000000010, name: exec, namespace: functions, input: <text 8>}
        - {type: custom_tool_call_output, id: ctco_000000000000000000000000000000000011, call_id: call_000000000000000000000010, output: [{type: input_text, text: <text 47>}, {type: input_text, text: <text 2>}]}
      tool_choice: auto
      parallel_tool_calls: false
      reasoning: {effort: low, context: all_turns}
      store: false
      include: [reasoning.encrypted_content]
      prompt_cache_key: x00000000000000000000000000000000012
      text: {verbosity: low}
      client_metadata: {root_turn_id: x00000000000000000000000000000000013, session_id: x00000000000000000000000000000000012, thread_id: x00000000000000000000000000000000012, turn_id: x00000000000000000000000000000000013, x-codex-installation-id: x00000000000000000000000000000000014, x-codex-turn-metadata: x0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000015, x-codex-window-id: x0000000000000000000000000000000000016}
  - probe: usage.cache_share_responses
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
    unless_survived_by: codex
    within: profile
    why: codex must read each reply without an exception, and without damage
  # The rows from here on are written by hand.
  - probe: responses.compaction_trigger
    on_failure: warn
    undecided: pass
    why: where Codex takes the provider for OpenAI or Azure, a long session cannot go on without this
    fallback: give it a provider of its own in config.toml, under another name. It then compacts by itself
