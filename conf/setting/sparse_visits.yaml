# @package _global_
# After the first visit, one is due every second year. It comes up to a year off, and half are missed.
scenario:
  visits:
    every: 2.0  # time between visits; the first is at 0
    jitter: 1.0  # later visits move by up to this much, either way
    missed: 0.5  # probability of missing a later visit
