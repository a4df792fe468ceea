"""Pretrained nets that find and outline objects in footage. They run in training only."""
