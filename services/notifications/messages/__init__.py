"""Notifications by mail and in teams' chats."""
