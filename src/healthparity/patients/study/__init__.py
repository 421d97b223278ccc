"""The pre-deployment study of Fletcher et al.: appropriateness, bias, fairness, deployment."""
