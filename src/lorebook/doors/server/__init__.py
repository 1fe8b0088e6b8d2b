"""What a server keeps and decides: its tokens, its tenants, and what a token may see. The HTTP door only translates."""
