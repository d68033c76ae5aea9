format: 1
description: The OpenAI Agents SDK as it comes, on Responses.
max_failure_rate: 0.05
rows:
  - probe: [responses.basic, responses.stream]
    accept: [honoured, altered]
    why: it speaks the Responses API
  - probe: [responses.instructions, responses.history]
    why: instructions and earlier turns must reach the model
  - probe: [responses.tools, responses.tools_streamed, responses.round_trip]
    why: it works by calling tools and sending their results back
  - rule: responses.*
    hurts: openai-agents
    undecided: pass
    why: openai-agents raises on this, or hands on a damaged reply
