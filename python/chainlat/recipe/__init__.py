"""From recordings and transcripts to words: `python -m chainlat.recipe --help`.

It is meant to be read and copied. Its commands are stable; its modules may change in any release.
"""
