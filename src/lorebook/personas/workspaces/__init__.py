"""An agent's workspace folder, kept in step with a persona's."""
