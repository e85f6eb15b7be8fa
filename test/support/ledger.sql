-- `CALL transfer()` writes to MariaDB until it is killed. In a whole database the balances add up to 0.
CREATE TABLE accounts (id INT PRIMARY KEY, balance INT, filling VARBINARY(1000));
CREATE TABLE transfers (id INT PRIMARY KEY);
INSERT INTO accounts SELECT seq, 0, RANDOM_BYTES(1000) FROM seq_1_to_20000;
DELIMITER //
CREATE PROCEDURE transfer()
BEGIN
  DECLARE payer, payee, done, total INT;
  SELECT COUNT(*) INTO done FROM transfers;
  SELECT MAX(id) INTO total FROM accounts;
  LOOP
    SET payer = 1 + FLOOR(RAND() * total), payee = 1 + FLOOR(RAND() * total), done = done + 1;
    START TRANSACTION;
    UPDATE accounts SET balance = balance - 7, filling = RANDOM_BYTES(1000) WHERE id = payer;
    UPDATE accounts SET balance = balance + 7, filling = RANDOM_BYTES(1000) WHERE id = payee;
    INSERT INTO transfers VALUES (done);
    COMMIT;
    DO SLEEP(0.001);
  END LOOP;
END //
