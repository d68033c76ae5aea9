format: 1
description: Codex CLI, which speaks only Responses.
max_failure_rate: 0.05
rows:
  - probe: [responses.basic, responses.stream]
    accept: [honoured, altered]
    why: it speaks the Responses API
  - probe: [responses.instructions, responses.history]
    why: instructions and earlier turns must reach the model
  - probe: [responses.tools, responses.tools_streamed, responses.round_trip]
    why: it works by calling tools and sending their results back
  - rule: [responses.*, usage.*]
    hurts: codex
    undecided: pass
    why: codex raises on this, or hands on a damaged reply
