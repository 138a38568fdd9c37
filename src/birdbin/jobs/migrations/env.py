"""The Alembic environment, which uses the connection from `database.migrate_schema`."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
