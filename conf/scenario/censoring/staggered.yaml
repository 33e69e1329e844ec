# Staggered entry with one closing date.
defaults:
  - none
  - _self_

closing: 13.0  # longest time from entry to the closing date
