"""Samples as the hosts pass them: their containers, their pictures, and what looks like a label."""
