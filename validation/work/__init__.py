"""Long work: spread over cores or a cluster, with its progress shown."""
