"""The claims that `truthgap verify` checks, with a module for each subject.

A module lists its claims in `CLAIMS`, and `verify.runner.GROUPS` gives that list its title.
`shares` has no claims: it judges those on how often something happens.

The code under test is always called through its module, as in `paper.algorithm_1`, so that a test
can swap a faulty version in and see it caught.
"""
