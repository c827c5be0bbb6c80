"""The recorded side: file readers, the rig simulator, reports and fleet runs."""
