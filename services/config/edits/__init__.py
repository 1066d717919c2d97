"""Administrative changes as pure functions from one `Config` to the next, shared by mutations and previews.

They check neither rights nor the result: that is for their caller and for the checks in `policy.config`.
"""
