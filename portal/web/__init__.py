"""The pages and middleware that span the apps."""
