"""Live runs: what is sent next, and who is blamed.

    plan -> queue -> probe -> dispatcher -> sender -> journal -> results, with causes
                                              ^__________|
                                         the journal answers first

**What is sent next**

1. `selection` chooses the checks. A check is one part of one probe in one mode.
2. `contact` finds the APIs that the server has, and `calibration` a form of request that each mode answers.
3. `queue` puts the checks into batches: what the contract needs, the cheap probes mode by mode, the expensive ones,
   generated requests, and last what reads the whole run. `check` works through them. Only the budget stops it.
4. `attempts` makes a check. Where an earlier mode went as expected, an equal reply in this one confirms it
   (`confirmation`), also for the probes that need it. Otherwise the probe makes its whole experiment, and asks
   through its `Trial`.
5. `dispatch` sends each distinct call once, so probes share their controls. It retries a failure until `retries` has
   seen that it is steady.
6. `sender` takes the reply from the `journal` if that has it. Otherwise it sends the request, within the `limiter`, the
   `pace` and the `ledger`, and the journal gets the exchange as it ends. Replies reach the probes in the journal's
   order (`turns`). So resuming a run and replaying it offline are the same code as making it.

**Who is blamed**, in the order in which it is asked

1. The account or the server as a whole, if the run's first request now fails too (`health`). The run stops, and nothing
   is concluded from those replies.
2. The way to the model, if one request meets a cache (`repeats`), several backends or a prompt that varies. One probe
   reports that, and the queue begins again with allowance for it.
3. A prerequisite, if a probe needs one that fails. The probe is skipped, and names it.
4. The endpoint, if the control fails as well, at once (`Trial.treat`) or over many samples (`recheck`). That counts
   toward the run's failure rate (`rates`).
5. The feature, if it differs from its control and does so again alone (`recheck`), or has done so twice in another
   mode. A generated request is first shrunk to the least that fails.

`causes` then joins the results and findings that are one fault, once. Reports only group by that.
"""
