"""An application as a workload: requests of its shapes and sizes, with our own prose and pictures.

A `sketch` is one of its requests without its words. `conversation` writes requests from it, and `client` sends them.
Each row of `steps` is a probe: `obstacles` finds what is refused; `texts`, `tools`, `media` and `window` what does not
arrive; `calling` and `kinds` hold live tool rounds; `replies`, `cache`, `answers` and `vectors` compare what comes back
with the recording.
"""
