"""To and from a PACS. Nothing here runs unless the user has named a server."""
