"""The program that manages participants' accounts on a site. It runs as root and distrusts the portal."""

VERSION = "1.3.0"
