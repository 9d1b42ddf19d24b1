"""Components as tables of settings, and back: what sweep files, audits and logs all use."""
