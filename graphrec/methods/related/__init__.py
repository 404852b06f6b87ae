"""Similar items and users to trust: bounded path counts, reranked by a learned model."""
