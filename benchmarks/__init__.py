"""Each script times anymetal beside a peer in one run, and checks both results."""
