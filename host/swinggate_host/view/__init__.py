"""The page that follows a store: a server for the front end in report/."""
