"""How far unknown, confidence, the estimates, the review queue and the refit can be trusted."""
