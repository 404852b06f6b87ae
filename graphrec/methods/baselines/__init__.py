"""Non-personalized methods that every other method must outperform."""
