format: 1
description: Everything as OpenAI does it, in all three APIs.
modes: [chat, chat-stream, responses, responses-stream]
max_failure_rate: 0.05
rows:
  - probe: "*"
    why: OpenAI does this
  - probe:
      - params.reasoning_effort
      - structured.unsatisfiable
      - errors.rate_limit
      - tools.reasoning_sent_back
      - usage.reasoning_tokens
      - usage.inclusion
    undecided: pass
    why: OpenAI does this, where the model reasons or a limit is met
  - rule: "*"
    severity: [error, warning]
    undecided: pass
    why: OpenAI's replies do not have this
