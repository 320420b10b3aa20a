"""The foundation: accounts, projects, slides, jobs and the audit table."""
