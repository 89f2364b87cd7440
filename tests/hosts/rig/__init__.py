"""What the scenarios stand on: a throwaway home, a scripted model and terminals."""
