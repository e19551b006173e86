"""Run one program on this node: isolated, under the clock, and watched for disturbance."""
