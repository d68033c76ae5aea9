"""The blind trial: publicly reported faults, gathered without sight of the probes and planted in front of the mock.

`trial.tsv` has the trial's reports, and `reports.tsv` those of a regression set, whose results have been seen.
Both are model-labelled. Their threads were read in part and not reproduced;
a rate or a size that a thread does not give is marked "assumed".
Each search gave at most its two best results that were faults, clear enough to plant,
and not already known.
"""
