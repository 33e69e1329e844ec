# @package _global_
# The joint model that is fitted has the form of the one that made the data.
