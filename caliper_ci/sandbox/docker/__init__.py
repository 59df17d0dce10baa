"""The `docker` sandbox: a container for each box. Importing its modules loads the docker SDK."""
