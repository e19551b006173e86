"""How the nodes of a run across sites reach each other, whatever their sites' networks.

Only such a run imports these modules, as asyncio is slow to load.
"""
