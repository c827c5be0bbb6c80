"""From a drilling rig's sensor channels to its activities and performance figures."""
