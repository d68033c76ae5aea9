"""Acts as the client and the upstream of a gateway, and compares the meaning of what passes on the two sides.

`cases` says what to send, `scripts` how the fake upstream answers, and `session` does both. That gives pairs: one
client exchange with the upstream exchanges that carry its mark. `comparison` finds the differences in one pair,
`across` those between pairs, and `judging` makes entries of all. These are pure, so a saved result can be judged again.
"""
