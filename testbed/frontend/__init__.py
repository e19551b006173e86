"""Work on a site's front end, as the judge. `client` sends `program` there with each request."""
