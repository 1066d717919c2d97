"""Who is calling: tokens, passwords, sessions and single sign-on."""
