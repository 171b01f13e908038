"""Neutron's server, loading related rows by their keys.

With the subqueries that its models ask for, it spends most of its time in building SQL.
"""

from importlib import import_module

# First, since it patches the standard library.
import_module("neutron.cmd.eventlet")
related = import_module("sqlalchemy.orm.relationships").RelationshipProperty
related.strategy_for(lazy="subquery")(import_module("sqlalchemy.orm.strategies").SelectInLoader)

main = import_module("neutron.cmd.eventlet.server").main
