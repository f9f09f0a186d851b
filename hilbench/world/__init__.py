"""Road, driver, actuators, traffic and sensors."""
