"""Mutation testing of derived contracts: servers are generated from a recording, and the contract must notice each.

Nothing here imports how a contract is derived or what its rows send, so that the two share no blind spot.
"""
