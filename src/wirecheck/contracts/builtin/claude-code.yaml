# Written by `python -m benchmarks.clients profiles`, from @anthropic-ai/claude-code 2.1.358.
format: 2
description: "Claude Code, as `claude --print` runs it."
modes: [anthropic-stream]
max_failure_rate: 0.05
context_window: 13000
not_tested:
  - {what: "the effect of cache_control, context_management.edits, defer_loading, max_tokens, metadata, output_config.effort, thinking.display, thinking.type", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "the reasoning of earlier turns, at its real size", how: "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"}
  - {what: "a conversation of more than twenty rounds, and your own texts and tools", how: make a contract from your own traffic}
  - {what: "the limits, efforts and betas that it has for Claude's other models", how: make a contract from your own traffic}
rows:
  - profile: claude-code
    api: anthropic
    modes: [anthropic-stream]
    sends_back: [reasoning]
    headers: {anthropic-version: "2023-06-01", anthropic-beta: "claude-code-20250219,interleaved-thinking-2025-05-14,context-management-2025-06-27,mid-conversation-tool-changes-2026-07-01,thinking-token-count-2026-05-13,advanced-tool-use-2025-11-20,effort-2025-11-24,thinking-display-updates-2026-08-18"}
    except_models: ["*claude-haiku-4[-.]5*", "*claude-sonnet-4[-.]5*"]
    retries_after: [{message: "adaptive thinking is not supported on this model", needs: anthropic.thinking.enabled}, {message: "This model does not support the effort parameter"}, {message: "role 'system' is not supported on this model"}]
    request:
      messages:
        - {role: user, content: [{type: text, text: <text 576>}, {type: text, text: <text 60>}]}
        - {role: system, content: <text 9362>}
        - {role: assistant, content: [{type: text, text: <text 41>}]}
        - {role: user, content: <text 25>}
        - {role: assistant, content: [{type: text, text: <text 66 82>}]}
        - {role: user, content: <text 28>}
        - {role: assistant, content: [{type: text, text: <text 9>}]}
        - {role: user, content: <text 45>}
        - {role: assistant, content: [{type: tool_use, id: toolu_000000000000000000000001, name: Read, input: {note: <text 10>}, caller: {type: direct}}, {type: tool_use, id: toolu_000000000000000000000002, name: Read, input: {note: <text 10>}, caller: {type: direct}}]}
        - {role: user, content: [{tool_use_id: toolu_000000000000000000000001, type: tool_result, content: <text 16>}, {tool_use_id: toolu_000000000000000000000002, type: tool_result, content: <text 15>, cache_control: {type: ephemeral}}]}
      system:
        - {type: text, text: <text 74>}
        - {type: text, text: <text 94>, cache_control: {type: ephemeral}}
        - {type: text, text: <text 6831>, cache_control: {type: ephemeral}}
      tools:
        - {name: Agent, description: <text 3225>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {description: {description: <text 42>, type: string}, prompt: {description: <text 33>, type: string}, subagent_type: {description: <text 50>, type: string}, model: {description: <text 480>, type: string, enum: [sonnet, opus, haiku, fable]}, effort: {description: <text 341>, type: string, enum: [low, medium, high, xhigh, max]}, run_in_background: {description: <text 286>, type: boolean}, isolation: {description: <text 221>, type: string, enum: [worktree, remote]}}, required: [description, prompt], additionalProperties: false}}
        - {name: Bash, description: <text 2120>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {command: {description: <text 22>, type: string}, timeout: {description: <text 70>, type: number}, description: {description: <text 926>, type: string}, run_in_background: {description: <text 290>, type: boolean}, dangerouslyDisableSandbox: {description: <text 90>, type: boolean}}, required: [command], additionalProperties: false}}
        - {name: Edit, description: <text 360>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 39>, type: string}, old_string: {description: <text 19>, type: string}, new_string: {description: <text 63>, type: string}, replace_all: {description: <text 53>, default: false, type: boolean}}, required: [file_path, old_string, new_string], additionalProperties: false}}
        - {name: ListAgents, description: <text 1433>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {channel: {description: <text 41>, type: string, maxLength: 256}, q: {description: <text 41>, type: string, maxLength: 256}, cursor: {description: <text 96>, type: string, maxLength: 256}}, additionalProperties: false}}
        - {name: Read, description: <text 905>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 37>, type: string}, offset: {description: <text 92>, type: integer, minimum: 0, maximum: 9007199254740991}, limit: {description: <text 83>, type: integer, exclusiveMinimum: 0, maximum: 9007199254740991}, pages: {description: <text 113>, type: string}, allow_large: {description: <text 281>, type: boolean}}, required: [file_path], additionalProperties: false}}
        - {name: ReportFindings, description: <text 574>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {level: {description: <text 30>, type: string, enum: [low, medium, high, xhigh, max]}, findings: {description: <text 60>, maxItems: 32, type: array, items: {type: object, properties: {file: {description: <text 48>, type: string}, line: {description: <text 37>, type: integer, minimum: -9007199254740991, maximum: 9007199254740991}, summary: {description: <text 23>, type: string}, short_summary: {description: <text 96>, type: string, maxLength: 60}, failure_scenario: {description: <text 42>, type: string}, category: {description: <text 110>, type: string, maxLength: 40}, severity: {description: <text 166>, type: string, enum: [important, pre_existing, nit]}, branch: {description: <text 48>, type: string}, verdict: {description: <text 57>, type: string, enum: [CONFIRMED, PLAUSIBLE]}, outcome: {description: <text 78>, type: string, enum: [fixed, skipped, no_change_needed]}}, required: [file, summary, failure_scenario], additionalProperties: false}}}, required: [findings], additionalProperties: false}}
        - {name: ScheduleWakeup, description: <text 3396>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {delaySeconds: {description: <text 98>, type: number}, reason: {description: <text 136>, type: string}, prompt: {description: <text 137>, type: string}, stop: {description: <text 154>, type: boolean}, noop: {description: <text 307>, type: boolean}}, additionalProperties: false}}
        - {name: Skill, description: <text 1417>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {skill: {description: <text 71>, type: string}, args: {description: <text 32>, type: string}}, required: [skill], additionalProperties: false}}
        - {name: ToolSearch, description: <text 952>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {query: {description: <text 99>, type: string}, max_results: {description: <text 48>, default: 5, type: number}}, required: [query], additionalProperties: false}}
        - {name: Workflow, description: <text 3554>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {script: {description: <text 207>, type: string, maxLength: 524288}, name: {description: <text 105>, type: string}, description: {description: <text 68>, type: string}, title: {description: <text 62>, type: string}, args: {description: <text 280>}, scriptPath: {description: <text 329>, type: string}, resumeFromRunId: {description: <text 568>, type: string, pattern: "^[a-z0-9_]+$"}}, additionalProperties: false}}
        - {name: DeferredToolPlaceholder, description: <text 83>, input_schema: {type: object, properties: {}}, defer_loading: true}
        - {name: Write, description: <text 240>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 71>, type: string}, content: {description: <text 32>, type: string}}, required: [file_path, content], additionalProperties: false}}
      metadata: {user_id: x0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000003}
      max_tokens: 32000
      thinking: {type: adaptive, display: updates}
      context_management: {edits: [{type: clear_thinking_20251015, keep: all}]}
      output_config: {effort: high}
  - profile: claude-code2
    api: anthropic
    modes: [anthropic-stream]
    steps: [request, window, messages]
    headers: {anthropic-version: "2023-06-01", anthropic-beta: "claude-code-20250219,interleaved-thinking-2025-05-14,context-management-2025-06-27,mid-conversation-tool-changes-2026-07-01,thinking-token-count-2026-05-13,advanced-tool-use-2025-11-20,effort-2025-11-24,thinking-display-updates-2026-08-18"}
    except_models: ["*claude-haiku-4[-.]5*", "*claude-sonnet-4[-.]5*"]
    retries_after: [{message: "adaptive thinking is not supported on this model", needs: anthropic.thinking.enabled}, {message: "This model does not support the effort parameter"}, {message: "role 'system' is not supported on this model"}]
    request:
      messages:
        - {role: user, content: [{type: text, text: <text 30>}, {type: text, text: <text 30>}]}
        - {role: system, content: [{type: text, text: <text 9362>, cache_control: {type: ephemeral}}]}
      system:
        - {type: text, text: <text 30>}
        - {type: text, text: <text 30>, cache_control: {type: ephemeral}}
        - {type: text, text: <text 30>, cache_control: {type: ephemeral}}
      tools:
        - {name: Agent, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {description: {description: <text 30>, type: string}, prompt: {description: <text 30>, type: string}, subagent_type: {description: <text 30>, type: string}, model: {description: <text 30>, type: string, enum: [sonnet, opus, haiku, fable]}, effort: {description: <text 30>, type: string, enum: [low, medium, high, xhigh, max]}, run_in_background: {description: <text 30>, type: boolean}, isolation: {description: <text 30>, type: string, enum: [worktree, remote]}}, required: [description, prompt], additionalProperties: false}}
        - {name: Bash, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {command: {description: <text 22>, type: string}, timeout: {description: <text 30>, type: number}, description: {description: <text 30>, type: string}, run_in_background: {description: <text 30>, type: boolean}, dangerouslyDisableSandbox: {description: <text 30>, type: boolean}}, required: [command], additionalProperties: false}}
        - {name: Edit, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 30>, type: string}, old_string: {description: <text 19>, type: string}, new_string: {description: <text 30>, type: string}, replace_all: {description: <text 30>, default: false, type: boolean}}, required: [file_path, old_string, new_string], additionalProperties: false}}
        - {name: ListAgents, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {channel: {description: <text 30>, type: string, maxLength: 256}, q: {description: <text 30>, type: string, maxLength: 256}, cursor: {description: <text 30>, type: string, maxLength: 256}}, additionalProperties: false}}
        - {name: Read, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 30>, type: string}, offset: {description: <text 30>, type: integer, minimum: 0, maximum: 9007199254740991}, limit: {description: <text 30>, type: integer, exclusiveMinimum: 0, maximum: 9007199254740991}, pages: {description: <text 30>, type: string}, allow_large: {description: <text 30>, type: boolean}}, required: [file_path], additionalProperties: false}}
        - {name: ReportFindings, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {level: {description: <text 30>, type: string, enum: [low, medium, high, xhigh, max]}, findings: {description: <text 30>, maxItems: 32, type: array, items: {type: object, properties: {file: {description: <text 30>, type: string}, line: {description: <text 30>, type: integer, minimum: -9007199254740991, maximum: 9007199254740991}, summary: {description: <text 23>, type: string}, short_summary: {description: <text 30>, type: string, maxLength: 60}, failure_scenario: {description: <text 30>, type: string}, category: {description: <text 30>, type: string, maxLength: 40}, severity: {description: <text 30>, type: string, enum: [important, pre_existing, nit]}, branch: {description: <text 30>, type: string}, verdict: {description: <text 30>, type: string, enum: [CONFIRMED, PLAUSIBLE]}, outcome: {description: <text 30>, type: string, enum: [fixed, skipped, no_change_needed]}}, required: [file, summary, failure_scenario], additionalProperties: false}}}, required: [findings], additionalProperties: false}}
        - {name: ScheduleWakeup, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {delaySeconds: {description: <text 30>, type: number}, reason: {description: <text 30>, type: string}, prompt: {description: <text 30>, type: string}, stop: {description: <text 30>, type: boolean}, noop: {description: <text 30>, type: boolean}}, additionalProperties: false}}
        - {name: Skill, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {skill: {description: <text 30>, type: string}, args: {description: <text 30>, type: string}}, required: [skill], additionalProperties: false}}
        - {name: ToolSearch, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {query: {description: <text 30>, type: string}, max_results: {description: <text 30>, default: 5, type: number}}, required: [query], additionalProperties: false}}
        - {name: Workflow, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {script: {description: <text 30>, type: string, maxLength: 524288}, name: {description: <text 30>, type: string}, description: {description: <text 30>, type: string}, title: {description: <text 30>, type: string}, args: {description: <text 30>}, scriptPath: {description: <text 30>, type: string}, resumeFromRunId: {description: <text 30>, type: string, pattern: "^[a-z0-9_]+$"}}, additionalProperties: false}}
        - {name: DeferredToolPlaceholder, description: <text 30>, input_schema: {type: object, properties: {}}, defer_loading: true}
        - {name: Write, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 30>, type: string}, content: {description: <text 30>, type: string}}, required: [file_path, content], additionalProperties: false}}
      metadata: {user_id: x0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001}
      max_tokens: 32000
      thinking: {type: adaptive, display: updates}
      context_management: {edits: [{type: clear_thinking_20251015, keep: all}]}
      output_config: {effort: high}
  - profile: claude-code3
    api: anthropic
    modes: [anthropic-stream]
    steps: [request, window, messages]
    sends_back: [reasoning]
    headers: {anthropic-version: "2023-06-01", anthropic-beta: "claude-code-20250219,interleaved-thinking-2025-05-14,context-management-2025-06-27,mid-conversation-tool-changes-2026-07-01,thinking-token-count-2026-05-13,advanced-tool-use-2025-11-20,effort-2025-11-24,thinking-display-updates-2026-08-18"}
    except_models: ["*claude-haiku-4[-.]5*", "*claude-sonnet-4[-.]5*"]
    retries_after: [{message: "adaptive thinking is not supported on this model", needs: anthropic.thinking.enabled}, {message: "This model does not support the effort parameter"}, {message: "role 'system' is not supported on this model"}]
    request:
      messages:
        - {role: user, content: [{type: text, text: <text 30>}, {type: text, text: <text 30>}]}
        - {role: system, content: <text 30>}
        - {role: assistant, content: [{type: text, text: <text 9>}]}
        - {role: user, content: [{type: text, text: <text 30>, cache_control: {type: ephemeral}}]}
      system:
        - {type: text, text: <text 30>}
        - {type: text, text: <text 30>, cache_control: {type: ephemeral}}
        - {type: text, text: <text 30>, cache_control: {type: ephemeral}}
      tools:
        - {name: Agent, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {description: {description: <text 30>, type: string}, prompt: {description: <text 30>, type: string}, subagent_type: {description: <text 30>, type: string}, model: {description: <text 30>, type: string, enum: [sonnet, opus, haiku, fable]}, effort: {description: <text 30>, type: string, enum: [low, medium, high, xhigh, max]}, run_in_background: {description: <text 30>, type: boolean}, isolation: {description: <text 30>, type: string, enum: [worktree, remote]}}, required: [description, prompt], additionalProperties: false}}
        - {name: Bash, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {command: {description: <text 22>, type: string}, timeout: {description: <text 30>, type: number}, description: {description: <text 30>, type: string}, run_in_background: {description: <text 30>, type: boolean}, dangerouslyDisableSandbox: {description: <text 30>, type: boolean}}, required: [command], additionalProperties: false}}
        - {name: Edit, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 30>, type: string}, old_string: {description: <text 19>, type: string}, new_string: {description: <text 30>, type: string}, replace_all: {description: <text 30>, default: false, type: boolean}}, required: [file_path, old_string, new_string], additionalProperties: false}}
        - {name: ListAgents, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {channel: {description: <text 30>, type: string, maxLength: 256}, q: {description: <text 30>, type: string, maxLength: 256}, cursor: {description: <text 30>, type: string, maxLength: 256}}, additionalProperties: false}}
        - {name: Read, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 30>, type: string}, offset: {description: <text 30>, type: integer, minimum: 0, maximum: 9007199254740991}, limit: {description: <text 30>, type: integer, exclusiveMinimum: 0, maximum: 9007199254740991}, pages: {description: <text 30>, type: string}, allow_large: {description: <text 30>, type: boolean}}, required: [file_path], additionalProperties: false}}
        - {name: ReportFindings, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {level: {description: <text 30>, type: string, enum: [low, medium, high, xhigh, max]}, findings: {description: <text 30>, maxItems: 32, type: array, items: {type: object, properties: {file: {description: <text 30>, type: string}, line: {description: <text 30>, type: integer, minimum: -9007199254740991, maximum: 9007199254740991}, summary: {description: <text 23>, type: string}, short_summary: {description: <text 30>, type: string, maxLength: 60}, failure_scenario: {description: <text 30>, type: string}, category: {description: <text 30>, type: string, maxLength: 40}, severity: {description: <text 30>, type: string, enum: [important, pre_existing, nit]}, branch: {description: <text 30>, type: string}, verdict: {description: <text 30>, type: string, enum: [CONFIRMED, PLAUSIBLE]}, outcome: {description: <text 30>, type: string, enum: [fixed, skipped, no_change_needed]}}, required: [file, summary, failure_scenario], additionalProperties: false}}}, required: [findings], additionalProperties: false}}
        - {name: ScheduleWakeup, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {delaySeconds: {description: <text 30>, type: number}, reason: {description: <text 30>, type: string}, prompt: {description: <text 30>, type: string}, stop: {description: <text 30>, type: boolean}, noop: {description: <text 30>, type: boolean}}, additionalProperties: false}}
        - {name: Skill, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {skill: {description: <text 30>, type: string}, args: {description: <text 30>, type: string}}, required: [skill], additionalProperties: false}}
        - {name: ToolSearch, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {query: {description: <text 30>, type: string}, max_results: {description: <text 30>, default: 5, type: number}}, required: [query], additionalProperties: false}}
        - {name: Workflow, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {script: {description: <text 30>, type: string, maxLength: 524288}, name: {description: <text 30>, type: string}, description: {description: <text 30>, type: string}, title: {description: <text 30>, type: string}, args: {description: <text 30>}, scriptPath: {description: <text 30>, type: string}, resumeFromRunId: {description: <text 30>, type: string, pattern: "^[a-z0-9_]+$"}}, additionalProperties: false}}
        - {name: DeferredToolPlaceholder, description: <text 30>, input_schema: {type: object, properties: {}}, defer_loading: true}
        - {name: Write, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 30>, type: string}, content: {description: <text 30>, type: string}}, required: [file_path, content], additionalProperties: false}}
      metadata: {user_id: x0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001}
      max_tokens: 32000
      thinking: {type: adaptive, display: updates}
      context_management: {edits: [{type: clear_thinking_20251015, keep: all}]}
      output_config: {effort: high}
  - profile: claude-code-budget
    api: anthropic
    modes: [anthropic-stream]
    sends_back: [reasoning]
    headers: {anthropic-version: "2023-06-01", anthropic-beta: "interleaved-thinking-2025-05-14,context-management-2025-06-27,claude-code-20250219,thinking-token-count-2026-05-13,advanced-tool-use-2025-11-20,thinking-display-updates-2026-08-18"}
    models: ["*claude-haiku-4[-.]5*", "*claude-sonnet-4[-.]5*"]
    request:
      messages:
        - {role: user, content: [{type: text, text: <text 808>}, {type: text, text: <text 167>}, {type: text, text: <text 443>}, {type: text, text: <text 1880>}, {type: text, text: <text 6552>}, {type: text, text: <text 86>}, {type: text, text: <text 64>}, {type: text, text: <text 581>}, {type: text, text: <text 60>}]}
        - {role: assistant, content: [{type: text, text: <text 41>}]}
        - {role: user, content: [{type: text, text: <text 87>}, {type: text, text: <text 25>}]}
        - {role: assistant, content: [{type: text, text: <text 66 82>}]}
        - {role: user, content: [{type: text, text: <text 87>}, {type: text, text: <text 28>}]}
        - {role: assistant, content: [{type: text, text: <text 9>}]}
        - {role: user, content: [{type: text, text: <text 87>}, {type: text, text: <text 45>}]}
        - {role: assistant, content: [{type: tool_use, id: toolu_000000000000000000000001, name: Read, input: {note: <text 10>}, caller: {type: direct}}, {type: tool_use, id: toolu_000000000000000000000002, name: Read, input: {note: <text 10>}, caller: {type: direct}}]}
        - {role: user, content: [{tool_use_id: toolu_000000000000000000000001, type: tool_result, content: <text 16>}, {tool_use_id: toolu_000000000000000000000002, type: tool_result, content: <text 103>, cache_control: {type: ephemeral}}]}
      system:
        - {type: text, text: <text 74>}
        - {type: text, text: <text 94>, cache_control: {type: ephemeral}}
        - {type: text, text: <text 28325>, cache_control: {type: ephemeral}}
      tools:
        - {name: Agent, description: <text 8227>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {description: {description: <text 42>, type: string}, prompt: {description: <text 33>, type: string}, subagent_type: {description: <text 50>, type: string}, model: {description: <text 480>, type: string, enum: [sonnet, opus, haiku, fable]}, effort: {description: <text 341>, type: string, enum: [low, medium, high, xhigh, max]}, run_in_background: {description: <text 286>, type: boolean}, isolation: {description: <text 221>, type: string, enum: [worktree, remote]}}, required: [description, prompt], additionalProperties: false}}
        - {name: Bash, description: <text 10670>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {command: {description: <text 22>, type: string}, timeout: {description: <text 70>, type: number}, description: {description: <text 926>, type: string}, run_in_background: {description: <text 290>, type: boolean}, dangerouslyDisableSandbox: {description: <text 90>, type: boolean}}, required: [command], additionalProperties: false}}
        - {name: Edit, description: <text 1094>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 39>, type: string}, old_string: {description: <text 19>, type: string}, new_string: {description: <text 63>, type: string}, replace_all: {description: <text 53>, default: false, type: boolean}}, required: [file_path, old_string, new_string], additionalProperties: false}}
        - {name: ListAgents, description: <text 1433>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {channel: {description: <text 41>, type: string, maxLength: 256}, q: {description: <text 41>, type: string, maxLength: 256}, cursor: {description: <text 96>, type: string, maxLength: 256}}, additionalProperties: false}}
        - {name: Read, description: <text 1792>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 37>, type: string}, offset: {description: <text 92>, type: integer, minimum: 0, maximum: 9007199254740991}, limit: {description: <text 83>, type: integer, exclusiveMinimum: 0, maximum: 9007199254740991}, pages: {description: <text 113>, type: string}, allow_large: {description: <text 281>, type: boolean}}, required: [file_path], additionalProperties: false}}
        - {name: ReportFindings, description: <text 574>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {level: {description: <text 30>, type: string, enum: [low, medium, high, xhigh, max]}, findings: {description: <text 60>, maxItems: 32, type: array, items: {type: object, properties: {file: {description: <text 48>, type: string}, line: {description: <text 37>, type: integer, minimum: -9007199254740991, maximum: 9007199254740991}, summary: {description: <text 23>, type: string}, short_summary: {description: <text 96>, type: string, maxLength: 60}, failure_scenario: {description: <text 42>, type: string}, category: {description: <text 110>, type: string, maxLength: 40}, severity: {description: <text 166>, type: string, enum: [important, pre_existing, nit]}, branch: {description: <text 48>, type: string}, verdict: {description: <text 57>, type: string, enum: [CONFIRMED, PLAUSIBLE]}, outcome: {description: <text 78>, type: string, enum: [fixed, skipped, no_change_needed]}}, required: [file, summary, failure_scenario], additionalProperties: false}}}, required: [findings], additionalProperties: false}}
        - {name: ScheduleWakeup, description: <text 3396>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {delaySeconds: {description: <text 98>, type: number}, reason: {description: <text 136>, type: string}, prompt: {description: <text 137>, type: string}, stop: {description: <text 154>, type: boolean}, noop: {description: <text 307>, type: boolean}}, additionalProperties: false}}
        - {name: Skill, description: <text 1417>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {skill: {description: <text 71>, type: string}, args: {description: <text 32>, type: string}}, required: [skill], additionalProperties: false}}
        - {name: ToolSearch, description: <text 953>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {query: {description: <text 99>, type: string}, max_results: {description: <text 48>, default: 5, type: number}}, required: [query], additionalProperties: false}}
        - {name: Workflow, description: <text 3538>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {script: {description: <text 207>, type: string, maxLength: 524288}, name: {description: <text 105>, type: string}, description: {description: <text 68>, type: string}, title: {description: <text 62>, type: string}, args: {description: <text 280>}, scriptPath: {description: <text 329>, type: string}, resumeFromRunId: {description: <text 568>, type: string, pattern: "^[a-z0-9_]+$"}}, additionalProperties: false}}
        - {name: DeferredToolPlaceholder, description: <text 83>, input_schema: {type: object, properties: {}}, defer_loading: true}
        - {name: Write, description: <text 618>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 71>, type: string}, content: {description: <text 32>, type: string}}, required: [file_path, content], additionalProperties: false}}
      metadata: {user_id: x0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000003}
      max_tokens: 32000
      thinking: {budget_tokens: 31999, type: enabled, display: updates}
      context_management: {edits: [{type: clear_thinking_20251015, keep: all}]}
  - profile: claude-code-budget2
    api: anthropic
    modes: [anthropic-stream]
    steps: [request, window, messages]
    sends_back: [reasoning]
    headers: {anthropic-version: "2023-06-01", anthropic-beta: "interleaved-thinking-2025-05-14,context-management-2025-06-27,claude-code-20250219,thinking-token-count-2026-05-13,advanced-tool-use-2025-11-20,thinking-display-updates-2026-08-18"}
    models: ["*claude-haiku-4[-.]5*", "*claude-sonnet-4[-.]5*"]
    request:
      messages:
        - {role: user, content: [{type: text, text: <text 30>}, {type: text, text: <text 30>}, {type: text, text: <text 30>}, {type: text, text: <text 30>}, {type: text, text: <text 30>}, {type: text, text: <text 30>}, {type: text, text: <text 30>}, {type: text, text: <text 30>}, {type: text, text: <text 30>}]}
        - {role: assistant, content: [{type: text, text: <text 9>}]}
        - {role: user, content: [{type: text, text: <text 30>}, {type: text, text: <text 30>, cache_control: {type: ephemeral}}]}
      system:
        - {type: text, text: <text 30>}
        - {type: text, text: <text 30>, cache_control: {type: ephemeral}}
        - {type: text, text: <text 30>, cache_control: {type: ephemeral}}
      tools:
        - {name: Agent, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {description: {description: <text 30>, type: string}, prompt: {description: <text 30>, type: string}, subagent_type: {description: <text 30>, type: string}, model: {description: <text 30>, type: string, enum: [sonnet, opus, haiku, fable]}, effort: {description: <text 30>, type: string, enum: [low, medium, high, xhigh, max]}, run_in_background: {description: <text 30>, type: boolean}, isolation: {description: <text 30>, type: string, enum: [worktree, remote]}}, required: [description, prompt], additionalProperties: false}}
        - {name: Bash, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {command: {description: <text 22>, type: string}, timeout: {description: <text 30>, type: number}, description: {description: <text 30>, type: string}, run_in_background: {description: <text 30>, type: boolean}, dangerouslyDisableSandbox: {description: <text 30>, type: boolean}}, required: [command], additionalProperties: false}}
        - {name: Edit, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 30>, type: string}, old_string: {description: <text 19>, type: string}, new_string: {description: <text 30>, type: string}, replace_all: {description: <text 30>, default: false, type: boolean}}, required: [file_path, old_string, new_string], additionalProperties: false}}
        - {name: ListAgents, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {channel: {description: <text 30>, type: string, maxLength: 256}, q: {description: <text 30>, type: string, maxLength: 256}, cursor: {description: <text 30>, type: string, maxLength: 256}}, additionalProperties: false}}
        - {name: Read, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 30>, type: string}, offset: {description: <text 30>, type: integer, minimum: 0, maximum: 9007199254740991}, limit: {description: <text 30>, type: integer, exclusiveMinimum: 0, maximum: 9007199254740991}, pages: {description: <text 30>, type: string}, allow_large: {description: <text 30>, type: boolean}}, required: [file_path], additionalProperties: false}}
        - {name: ReportFindings, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {level: {description: <text 30>, type: string, enum: [low, medium, high, xhigh, max]}, findings: {description: <text 30>, maxItems: 32, type: array, items: {type: object, properties: {file: {description: <text 30>, type: string}, line: {description: <text 30>, type: integer, minimum: -9007199254740991, maximum: 9007199254740991}, summary: {description: <text 23>, type: string}, short_summary: {description: <text 30>, type: string, maxLength: 60}, failure_scenario: {description: <text 30>, type: string}, category: {description: <text 30>, type: string, maxLength: 40}, severity: {description: <text 30>, type: string, enum: [important, pre_existing, nit]}, branch: {description: <text 30>, type: string}, verdict: {description: <text 30>, type: string, enum: [CONFIRMED, PLAUSIBLE]}, outcome: {description: <text 30>, type: string, enum: [fixed, skipped, no_change_needed]}}, required: [file, summary, failure_scenario], additionalProperties: false}}}, required: [findings], additionalProperties: false}}
        - {name: ScheduleWakeup, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {delaySeconds: {description: <text 30>, type: number}, reason: {description: <text 30>, type: string}, prompt: {description: <text 30>, type: string}, stop: {description: <text 30>, type: boolean}, noop: {description: <text 30>, type: boolean}}, additionalProperties: false}}
        - {name: Skill, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {skill: {description: <text 30>, type: string}, args: {description: <text 30>, type: string}}, required: [skill], additionalProperties: false}}
        - {name: ToolSearch, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {query: {description: <text 30>, type: string}, max_results: {description: <text 30>, default: 5, type: number}}, required: [query], additionalProperties: false}}
        - {name: Workflow, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {script: {description: <text 30>, type: string, maxLength: 524288}, name: {description: <text 30>, type: string}, description: {description: <text 30>, type: string}, title: {description: <text 30>, type: string}, args: {description: <text 30>}, scriptPath: {description: <text 30>, type: string}, resumeFromRunId: {description: <text 30>, type: string, pattern: "^[a-z0-9_]+$"}}, additionalProperties: false}}
        - {name: DeferredToolPlaceholder, description: <text 30>, input_schema: {type: object, properties: {}}, defer_loading: true}
        - {name: Write, description: <text 30>, input_schema: {$schema: "https://json-schema.org/draft/2020-12/schema", type: object, properties: {file_path: {description: <text 30>, type: string}, content: {description: <text 30>, type: string}}, required: [file_path, content], additionalProperties: false}}
      metadata: {user_id: x0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001}
      max_tokens: 32000
      thinking: {budget_tokens: 31999, type: enabled, display: updates}
      context_management: {edits: [{type: clear_thinking_20251015, keep: all}]}
  - probe: tools.long_conversation
    undecided: pass
    why: a real task takes many tool rounds, and the model must still see the first result
  - probe: tools.text
    undecided: pass
    why: what the model says around its calls must reach the user whole
  # The rows from here on are written by hand.
  - probe: [anthropic.stream, anthropic.tools_streamed]
    accept: [honoured, altered]
    why: text and calls must come back in a valid stream
  - probe: [anthropic.key_header.bearer, anthropic.versions.beta]
    undecided: pass_if_untried
    why: it sends the key as Authorization, with ?beta=true and a list of betas
  - probe: params.forms.json_user_id
    why: each of its requests has JSON text as the user's id, so a refusal stops it at once
    fallback: run it through `wirecheck proxy --repair --from RUN`
  - probe: messages.system_last
    accept: [honoured, altered]
    undecided: pass_if_untried
    except_models: ["*claude-haiku-4[-.]5*", "*claude-sonnet-4[-.]5*"]
    retries_after: {message: role 'system' is not supported on this model}
    why: its requests often end in a system turn
  - probe: [tools.parallel, tools.conversation]
    undecided: pass_if_untried
    why: its loop never ends when a call's id comes again, and calls that share a block are lost
  - probe: anthropic.thinking_round
    accept: [honoured, accepted, altered, ignored]
    undecided: pass_if_untried
    why: it sends thinking back with each call, and the turn must be accepted
  - probe: [anthropic.cache, anthropic.usage, anthropic.count_tokens, anthropic.tool_result_image]
    on_failure: warn
    why: without this it works, but slowly, with a wrong context meter, or blind to the images that it reads
  - probe: usage.cache_share_anthropic
    on_failure: warn
    undecided: pass_if_untried
    why: it sends its whole history in each turn, and pays in full for what is not cached
  - probe: params.context_overflow
    accept: [rejected, broken]
    undecided: pass_if_untried
    why: its history grows with each round, and a silent cut takes its instructions or its results
    fallback: count tokens before you send, and shorten the history yourself
  - rule:
      - anthropic.field_needed
      - anthropic.start_missing
      - anthropic.end_missing
      - anthropic.stop_missing
      - anthropic.event_name
      - anthropic.block_index
      - anthropic.delta_kind
      - anthropic.calls_merged
    undecided: pass
    why: it loses a part of the turn on this, or throws the stream away and pays for the request again
  - rule: anthropic.out_of_order
    undecided: pass
    why: earlier versions were reported to break on a second message_start
