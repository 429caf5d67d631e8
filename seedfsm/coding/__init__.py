"""The coding domain: files, shell commands, the seal, git, test runs and the lock's work."""
