format: 2
description: Billing from usage, with cached input at its own price.
max_failure_rate: 0.05
rows:
  - probe: usage.totals
    why: each request is billed by its counts
  - probe: [usage.input_count, usage.output_count]
    why: the counts must be true, not padded or estimated
  - probe: usage.hidden_prompt
    why: only the application's own prompt may be billed
  - probe: usage.cached_tokens
    why: a repeated prefix must be reported as cached
    fallback: bill all input at the full price
  - probe: [usage.conversation_cache, usage.cache_share]
    why: the earlier turns of a conversation must be cached, and new text must not be reported as cached
    fallback: budget by the share that was measured
  - probe: usage.inclusion.cached
    why: the uncached input is worked out as prompt_tokens less cached_tokens
    fallback: read usage through wirecheck.normalize_usage
  - probe: usage.inclusion.reasoning
    undecided: pass_if_untried
    why: thinking is billed as output
  - probe: stream.include_usage
    accept: [honoured, altered]
    why: streamed requests are billed too
  - probe: usage.stream_parity
    why: a request must cost the same streamed and unstreamed
  - rule: [usage.count_missing, usage.field_type, usage.missing, usage.repeated, usage.total_mismatch, usage.zero]
    why: counts must be there, once, and add up
not_tested:
  - what: a silent output ceiling, and the default temperature
    how: check with --only params.output_ceiling --only params.default_temperature
